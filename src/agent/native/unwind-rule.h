/* Runs the call frame instructions of x86-64, and reduces them to what a walk needs: where the caller's stack
 * pointer (the CFA) and its rbp are. The return address is always just below the CFA. */
#pragma once

#include "unwind-reader.h"

typedef enum RuleFlag {
    RULE_VALID = 1 << 0,        /* without it the walk ends */
    RULE_CFA_FROM_RBP = 1 << 1, /* and not from rsp */
    RULE_CFA_INDIRECT = 1 << 2, /* a realigned stack: the CFA is loaded from there, and cfa_addend added */
    RULE_RBP_AT_CFA = 1 << 3,   /* the caller's rbp is saved at CFA + rbp_offset */
    RULE_RBP_AT_RBP = 1 << 4,   /* or at rbp + rbp_offset */
    RULE_RBP_LOST = 1 << 5,     /* or cannot be found; with none of the three it is unchanged */
    RULE_SIGNAL = 1 << 6,       /* rsp points to the kernel's ucontext_t */
    RULE_OUTERMOST = 1 << 7,    /* it ends as it should, and not at a frame that is not understood */
} RuleFlag;

/* One word, for the cache's sake. */
typedef struct UnwindRule {
    int32_t cfa_offset;
    int16_t rbp_offset;
    uint8_t cfa_addend;
    uint8_t flags;
} UnwindRule;

/* What .eh_frame says about one function. */
typedef struct FrameProgram {
    Reader common_instructions;
    Reader instructions;
    uintptr_t start;
    uint64_t code_factor;
    uint64_t data_factor;
    bool is_signal_frame;
} FrameProgram;

/* The rule that holds while the instruction at `address` runs. Any bytes are safe as instructions. */
UnwindRule unwind_rule_at(const FrameProgram *program, uintptr_t address);
