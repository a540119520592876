#ifdef __x86_64__

#include "cli/attach/stub.h"

#include <assert.h>
#include <stddef.h>

static_assert(offsetof(StubFrame, errno_location) == 16 && offsetof(StubFrame, library_fd) == 56 &&
                  offsetof(StubFrame, path) == 80 && offsetof(StubFrame, request) == 144 &&
                  offsetof(StubFrame, registers) == 272 && sizeof ATTACH_FOLDER - 1 == 10,
              "the code below has these");

/* rbx is the frame, r12 the stub's own stack, r13 the address of errno, and r14 its value. The thread's stack
 * may be a fiber's, with no room for the loader. The mask of XSAVE leaves out what no C function touches. */
__asm__(".pushsection .rodata\n"
        ".globl stub_start, stub_end\n"
        ".hidden stub_start, stub_end\n"
        "stub_start:\n"
        "    mov %rsp, %rbx\n"
        "    cld\n"
        "    xor %edi, %edi\n" /* rt_sigprocmask(SIG_BLOCK, blocked_signals, earlier_signals) */
        "    lea 8(%rbx), %rsi\n"
        "    mov %rbx, %rdx\n"
        "    mov $8, %r10d\n"
        "    mov $14, %eax\n"
        "    syscall\n"
        "    test %eax, %eax\n"
        "    jnz 9f\n"
        "    mov $0x40000, %esi\n" /* mmap(NULL, 256 KiB, readable and writable, private and anonymous) */
        "    mov $3, %edx\n"
        "    mov $0x22, %r10d\n"
        "    or $-1, %r8\n"
        "    xor %r9d, %r9d\n"
        "    mov $9, %al\n"
        "    syscall\n"
        "    test %rax, %rax\n"
        "    jle 8f\n"
        "    mov %rax, %r12\n"
        "    lea 0x3c000(%rax), %rsp\n"
        "    fxsave64 (%rsp)\n"
        "    cmpb $0, 72(%rbx)\n"
        "    je 1f\n"
        "    mov $0x800ff, %eax\n"
        "    xor %edx, %edx\n"
        "    xsave64 (%rsp)\n"
        "1:  fninit\n"
        "    call *16(%rbx)\n"
        "    mov %rax, %r13\n"
        "    mov (%rax), %r14d\n"
        "    mov 48(%rbx), %rax\n"
        "    test %rax, %rax\n"
        "    jnz 4f\n"

        "    lea 90(%rbx), %rdi\n" /* memfd_create(the path's last part, MFD_CLOEXEC) */
        "    mov $1, %esi\n"
        "    mov $319, %eax\n"
        "    syscall\n"
        "    mov %rax, 56(%rbx)\n"
        "    lea 80(%rbx), %rdi\n" /* dlopen(path, RTLD_NOW) */
        "    inc %esi\n"
        "    call *24(%rbx)\n"
        "    mov %rax, %rbp\n"
        "    mov 56(%rbx), %edi\n"
        "    test %edi, %edi\n"
        "    js 2f\n"
        "    mov $3, %eax\n" /* close(library_fd) */
        "    syscall\n"
        "2:  mov %rbp, %rdi\n"
        "    test %rdi, %rdi\n"
        "    jz 3f\n"
        "    lea 112(%rbx), %rsi\n" /* dlsym(handle, function) */
        "    call *32(%rbx)\n"
        "    test %rax, %rax\n"
        "    jnz 4f\n"
        "3:  call *40(%rbx)\n"
        "    mov %rax, 64(%rbx)\n"
        "    jmp 5f\n"

        "4:  lea 144(%rbx), %rdi\n"
        "    call *%rax\n"
        "    mov %eax, %edi\n"
        "    test %edi, %edi\n"
        "    js 5f\n"
        "    mov $3, %eax\n" /* close(the table) */
        "    syscall\n"

        "5:  mov %r14d, (%r13)\n"
        "    fxrstor64 (%rsp)\n"
        "    cmpb $0, 72(%rbx)\n"
        "    je 6f\n"
        "    mov $0x800ff, %eax\n"
        "    xor %edx, %edx\n"
        "    xrstor64 (%rsp)\n"
        "6:  mov %rbx, %rsp\n"
        "    mov %r12, %rdi\n" /* munmap() */
        "    mov $0x40000, %esi\n"
        "    mov $11, %eax\n"
        "    syscall\n"
        "8:  mov $2, %edi\n" /* rt_sigprocmask(SIG_SETMASK, earlier_signals) */
        "    mov %rbx, %rsi\n"
        "    xor %edx, %edx\n"
        "    mov $8, %r10d\n"
        "    mov $14, %eax\n"
        "    syscall\n"
        "9:  lea 272(%rbx), %rsp\n"
        "    .irp register, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi\n"
        "    pop %\\register\n"
        "    .endr\n"
        "    popfq\n"
        "    ret $128\n"
        "stub_end:\n"
        ".popsection");

#endif
