/* The one list of runtimes. Each has a folder in src/runtime/. A runtime's place in the list is
 * the number in its table, so add at the end. */
#pragma once

#define RUNTIMES(X) \
    X(native, NATIVE) \
    X(jvm, JVM) \
    X(python, PYTHON) \
    X(node, NODE) \
    X(go, GO)

#define AGENT_KIND(name, NAME) AGENT_##NAME,
typedef enum AgentKind {
    RUNTIMES(AGENT_KIND) AGENT_KINDS
} AgentKind;
#undef AGENT_KIND
