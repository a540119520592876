/* A filter jumps only forwards, so one pass finds all that can reach each rule. Only the accumulator is
 * followed, and a comparison of a value that is not known goes both ways. */
#include "cli/attach/filter.h"

#include <linux/seccomp.h>

typedef struct State {
    bool is_reached;
    bool is_known;
    uint32_t value;
} State;

typedef struct Analysis {
    State states[BPF_MAXINSNS];
    size_t count;
    bool leaves; /* the filter, which the kernel would have refused */
} Analysis;

#define UNKNOWN ((State){ .is_reached = true })
#define KNOWN(number) ((State){ true, true, number })

static void reach(Analysis *analysis, uint64_t index, State state)
{
    if (index >= analysis->count) {
        analysis->leaves = true;
        return;
    }

    State *before = &analysis->states[index];
    *before = !before->is_reached || (before->is_known && state.is_known && before->value == state.value)
                  ? state
                  : UNKNOWN;
}

/* Without a tracer that asks for it, a call that is to be traced fails. */
static bool action_is_harmless(uint32_t result)
{
    uint32_t action = result & SECCOMP_RET_ACTION_FULL;

    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG || action == SECCOMP_RET_ERRNO ||
           action == SECCOMP_RET_TRACE;
}

static bool holds(uint16_t code, uint32_t value, uint32_t operand)
{
    return BPF_OP(code) == BPF_JEQ   ? value == operand
           : BPF_OP(code) == BPF_JGT ? value > operand
           : BPF_OP(code) == BPF_JGE ? value >= operand
                                     : (value & operand) != 0;
}

static void jump(Analysis *analysis, size_t index, const struct sock_filter *rule, State state)
{
    bool is_decided = state.is_known && BPF_SRC(rule->code) == BPF_K;

    if (BPF_OP(rule->code) == BPF_JA) {
        reach(analysis, (uint64_t)index + 1 + rule->k, state);
        return;
    }
    if (!is_decided || holds(rule->code, state.value, rule->k))
        reach(analysis, index + 1 + rule->jt, state);
    if (!is_decided || !holds(rule->code, state.value, rule->k))
        reach(analysis, index + 1 + rule->jf, state);
}

static State compute(const struct sock_filter *rule, State state, uint32_t architecture, uint32_t call)
{
    switch (rule->code) {
    case BPF_LD | BPF_W | BPF_ABS:
        return rule->k == offsetof(struct seccomp_data, nr)     ? KNOWN(call)
               : rule->k == offsetof(struct seccomp_data, arch) ? KNOWN(architecture)
                                                                : UNKNOWN;
    case BPF_LD | BPF_IMM:
        return KNOWN(rule->k);
    case BPF_ALU | BPF_AND | BPF_K:
        return state.is_known ? KNOWN(state.value & rule->k) : UNKNOWN;
    case BPF_ST:
    case BPF_STX:
    case BPF_MISC | BPF_TAX:
        return state;
    default:
        return BPF_CLASS(rule->code) == BPF_LDX ? state : UNKNOWN;
    }
}

bool filter_is_harmless(const struct sock_filter *rules, size_t count, uint32_t architecture, uint32_t call)
{
    Analysis analysis = { .count = count <= BPF_MAXINSNS ? count : 0 };

    reach(&analysis, 0, KNOWN(0));
    for (size_t i = 0; i < analysis.count; i++) {
        const struct sock_filter *rule = &rules[i];
        State state = analysis.states[i];

        if (!state.is_reached)
            continue;
        if (rule->code == (BPF_RET | BPF_K))
            state = KNOWN(rule->k);
        /* A division by zero kills. */
        if (rule->code == (BPF_ALU | BPF_DIV | BPF_X) ||
            (BPF_CLASS(rule->code) == BPF_RET && !(state.is_known && action_is_harmless(state.value))))
            return false;
        if (BPF_CLASS(rule->code) == BPF_JMP)
            jump(&analysis, i, rule, state);
        else if (BPF_CLASS(rule->code) != BPF_RET)
            reach(&analysis, i + 1, compute(rule, state, architecture, call));
    }
    return !analysis.leaves;
}
