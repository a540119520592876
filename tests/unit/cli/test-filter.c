#include <linux/seccomp.h>

#include "cli/attach/filter.h"
#include "harness.h"

#define LOAD_FIELD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

enum {
    ARCHITECTURE = 62
};

TEST(a_list_of_calls_is_followed_and_an_argument_may_be_anything)
{
    const struct sock_filter rules[] = {
        LOAD_FIELD(arch),
        IF_EQUAL(ARCHITECTURE, 0, 8),
        LOAD_FIELD(nr),
        IF_EQUAL(1, 4, 0),
        IF_EQUAL(2, 4, 0),
        IF_EQUAL(3, 0, 4),
        LOAD_FIELD(args[0]),
        IF_EQUAL(7, 2, 0),
        RETURN(SECCOMP_RET_ALLOW),
        RETURN(SECCOMP_RET_ERRNO | 1),
        RETURN(SECCOMP_RET_TRAP),
    };
    const bool expected[] = { false, true, true, false, false };

    for (uint32_t call = 0; call < ARRAY_SIZE(expected); call++)
        assert_that(filter_is_harmless(rules, ARRAY_SIZE(rules), ARCHITECTURE, call) == expected[call],
                    "call %u", call);
    ck_assert(!filter_is_harmless(rules, ARRAY_SIZE(rules), ARCHITECTURE + 1, 1));
    ck_assert(!filter_is_harmless(rules, 5, ARCHITECTURE, 1));
    ck_assert(!filter_is_harmless(rules, 0, ARCHITECTURE, 1));
}

static struct sock_filter random_rule(int left)
{
    static const uint16_t tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
    uint32_t operand = (uint32_t)random_range(0, 3);

    switch (left == 0 ? 0 : random_range(0, 7)) {
    case 0:
        return (struct sock_filter)RETURN(operand == 0 ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW);
    case 1:
    case 2:
        return (struct sock_filter)LOAD_FIELD(nr);
    case 3:
        return (struct sock_filter)LOAD_FIELD(args[0]);
    case 4:
        return (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, operand);
    default:
        return (struct sock_filter)BPF_JUMP(BPF_JMP | tests[random_range(0, 3)] | BPF_K, operand,
                                            (uint8_t)random_range(0, left - 1),
                                            (uint8_t)random_range(0, left - 1));
    }
}

static bool kills(const struct sock_filter *rule, uint32_t call, uint32_t argument)
{
    for (uint32_t value = 0;; rule++) {
        uint16_t test = BPF_OP(rule->code);

        if (BPF_CLASS(rule->code) == BPF_RET)
            return rule->k == SECCOMP_RET_KILL_PROCESS;
        if (BPF_CLASS(rule->code) == BPF_LD)
            value = rule->k == 0 ? call : argument;
        else if (BPF_CLASS(rule->code) == BPF_ALU)
            value &= rule->k;
        else if ((test == BPF_JEQ && value == rule->k) || (test == BPF_JGT && value > rule->k) ||
                 (test == BPF_JGE && value >= rule->k) || (test == BPF_JSET && value & rule->k))
            rule += rule->jt;
        else
            rule += rule->jf;
    }
}

TEST(no_filter_that_can_kill_is_called_harmless_and_few_others_are_not)
{
    int safe = 0, recognised = 0;

    for (int round = 0; round < 5000; round++) {
        struct sock_filter rules[12];
        uint32_t call = (uint32_t)random_range(0, 3);
        bool can_kill = false;

        for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
            rules[i] = random_rule((int)(ARRAY_SIZE(rules) - 1 - i));
        for (uint32_t argument = 0; argument < 8; argument++)
            can_kill |= kills(rules, call, argument);

        bool is_harmless = filter_is_harmless(rules, ARRAY_SIZE(rules), ARCHITECTURE, call);
        assert_that(!(is_harmless && can_kill), "round %d", round);
        safe += !can_kill;
        recognised += is_harmless;
    }
    ck_assert_int_gt(recognised, safe * 9 / 10);
}
