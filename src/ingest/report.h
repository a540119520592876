/* Turns the totals in an agent's table into its process's pools. */
#pragma once

#include "runtime/table.h"
#include "model/process.h"

void report_table(Model *model, Process *process, const TableFile *file, const TableHeader *header);

/* Call when the table has gone, and with it the program that had those pools. */
void report_withdraw(Model *model, Process *process, AgentKind kind);
