/* Reads what a JVM's table has of its own, with the care that table.h describes. */
#pragma once

#include "wire/jvm.h"

/* Returns -EAGAIN if the figures have not been written yet, or were being written. All but `figures` is valid
 * then too. */
int jvm_table_read_header(int fd, JvmHeader *ret);

/* The same, with the direct buffers as of the same moment. Their sizes are unknown if the agent has none. */
int jvm_table_read_figures(int fd, JvmHeader *ret, JvmDirect *ret_direct);

/* Returns the number that the agent's answer will have reached. */
int jvm_table_request_collection(int fd, uint64_t *ret_request);

/* NAN for JVM_UNKNOWN. */
double jvm_figure(uint64_t value);
