#ifdef __x86_64__

#include "cli/go/stub.h"

#define MEMBER(name, offset) \
    _Static_assert(offsetof(GoMailbox, name) == (offset), #name); \
    __asm__(".set .L" #name ", " #offset)

MEMBER(holder, 0);
MEMBER(function, 8);
MEMBER(sample_bytes, 16);
MEMBER(is_asked, 24);
MEMBER(returns, 25);
MEMBER(is_released, 26);
MEMBER(pid, 28);
MEMBER(rate_address, 32);
MEMBER(return_address, 40);
MEMBER(enter_call, 48);
MEMBER(nap, 56);
MEMBER(signal_mask, 72);
MEMBER(naps_left, 80);

/* Go keeps the goroutine in r14, and no other register across a call. The mailbox is in rbx. The system calls
 * are all ones that the runtime makes too, so a seccomp filter allows them.
 *
 * The collector walks this goroutine's stack, and must know each return address on it. So a call returns into
 * a function with no frame and no arguments. gcStart may spill its three arguments above its return address.
 * Those words hold the same address, and so do the arguments, so they always read as three more such frames.
 * As a kind of trigger that address is unknown, which starts a collection whatever GOGC says. */
__asm__(".pushsection .rodata\n"
        ".globl go_stub_start, go_stub_resume, go_stub_end\n"
        ".hidden go_stub_start, go_stub_resume, go_stub_end\n"
        "go_stub_start:\n"
        "    mov .Lmailbox(%rip), %rbx\n"
        "    mov $39, %eax\n" /* getpid */
        "    syscall\n"
        "    mov 8(%rsp), %edi\n"
        "    cmp .Lpid(%rbx), %eax\n"
        "    jne .Lexit\n"
        "    test %edi, %edi\n"
        "    jz .Lhold\n"
        /* Had it not been held, the program would have ended before this failure. */
        "    cmpq $0, .Lholder(%rbx)\n"
        "    je .Lexit\n"
        ".Lsucceed:\n"
        "    xor %edi, %edi\n"
        ".Lexit:\n"
        "    mov $231, %eax\n" /* exit_group */
        "    syscall\n"

        /* The new thread. It uses no stack. */
        ".Lwatch:\n"
        "    lea .Lnap(%rbx), %rdi\n"
        "    mov $35, %eax\n" /* nanosleep; rsi is 0 */
        "    syscall\n"
        "    cmpb $0, .Lis_released(%rbx)\n"
        "    jne .Lsucceed\n"
        "    decl .Lnaps_left(%rbx)\n"
        "    jnz .Lwatch\n"
        "    jmp .Lsucceed\n"

        ".Lhold:\n"
        "    push .Lreturn_address(%rbx)\n"
        "    push .Lreturn_address(%rbx)\n"
        "    push .Lreturn_address(%rbx)\n"
        /* A second goroutine that exits only gets out of the collector's way. */
        "    mov .Lenter_call(%rbx), %rdx\n"
        "    xor %eax, %eax\n"
        "    lock cmpxchg %r14, .Lholder(%rbx)\n"
        "    jne .Lcall\n"
        /* What is allocated during a collection survives it, and would count as held. */
        "    mov .Lrate_address(%rbx), %rdx\n"
        "    xchg %rax, (%rdx)\n"
        "    mov %rax, .Lsample_bytes(%rbx)\n"
        /* The new thread must get no signals, since the runtime does not know it. */
        "    call .Lswap_mask\n"
        "    mov $0x50f00, %edi\n" /* the flags of the runtime's own threads */
        "    xor %esi, %esi\n"
        "    mov $56, %eax\n" /* clone */
        "    syscall\n"
        "    test %eax, %eax\n"
        "    jz .Lwatch\n"
        "    js .Lsucceed\n"
        "    call .Lswap_mask\n"

        "go_stub_resume:\n"
        "    mov .Lmailbox(%rip), %rbx\n"
        "    cmp %r14, .Lholder(%rbx)\n"
        "    jne .Lwait\n"
        "    incb .Lreturns(%rbx)\n"
        ".Lwait:\n"
        "    lea .Lnap(%rbx), %rdi\n"
        "    xor %esi, %esi\n"
        "    mov $35, %eax\n" /* nanosleep */
        "    syscall\n"
        "    cmp %r14, .Lholder(%rbx)\n"
        "    jne .Lwait\n"
        "    cmpb $0, .Lis_asked(%rbx)\n"
        "    je .Lwait\n"
        "    decb .Lis_asked(%rbx)\n"
        "    mov .Lfunction(%rbx), %rdx\n"
        ".Lcall:\n"
        "    mov .Lreturn_address(%rbx), %rax\n"
        "    mov %rax, %rbx\n"
        "    mov %rax, %rcx\n"
        "    push %rax\n"
        "    jmp *%rdx\n"

        ".Lswap_mask:\n"
        "    mov $2, %edi\n" /* SIG_SETMASK */
        "    lea .Lsignal_mask(%rbx), %rsi\n"
        "    mov %rsi, %rdx\n"
        "    mov $8, %r10d\n"
        "    mov $14, %eax\n" /* rt_sigprocmask */
        "    syscall\n"
        "    ret\n"

        ".Lmailbox:\n"
        "    .quad 0\n"
        "go_stub_end:\n"
        ".popsection\n");

extern const uint8_t go_stub_start[], go_stub_resume[], go_stub_end[];

GoStub go_stub_get(void)
{
    return (GoStub){ go_stub_start, (uintptr_t)go_stub_end - (uintptr_t)go_stub_start,
                     (uintptr_t)go_stub_resume - (uintptr_t)go_stub_start };
}

#endif
