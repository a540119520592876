/* Warns of the users that rules name and the host does not know. It is no error, since the account may be
 * made later. NSS may hang, so a thread does the asking. */
#pragma once

#include "config/rules.h"

/* Waits this long for the answers, which may be 0. Does nothing while an earlier check is stuck. */
void rules_check_users(Rules *rules, unsigned wait_seconds);
