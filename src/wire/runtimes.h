/* The one list of runtimes. Each has a folder in src/runtime/ and an agent. A runtime's place in the list is
 * the number that its agent writes into the table, so add at the end. */
#pragma once

#define RUNTIMES(X) \
    X(native, NATIVE) \
    X(jvm, JVM)

#define AGENT_KIND(name, NAME) AGENT_##NAME,
typedef enum AgentKind {
    RUNTIMES(AGENT_KIND) AGENT_KINDS
} AgentKind;
#undef AGENT_KIND
