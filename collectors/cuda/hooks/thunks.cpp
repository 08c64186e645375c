#include "cuda/hooks/thunks.h"

#define TM_TEXT(value) #value
#define TM_NUMBER(value) TM_TEXT(value)

// Each thunk loads its index and joins the common part. That is an ordinary frame, which unwinders and shadow stacks
// accept: it saves the argument registers around the first notice, repeats the caller's 32 words of stack arguments
// (no function of these libraries has more), calls the real function, and saves the results around the second.
asm(R"(
  .pushsection .text
  .balign 16
  .globl tidemarkThunks
  .hidden tidemarkThunks
tidemarkThunks:
  .set .Lindex, 0
  .rept )" TM_NUMBER(TM_THUNKS) R"(
  .byte 0xf3, 0x0f, 0x1e, 0xfa  # endbr64
  movl $.Lindex, %r11d
  jmp tidemarkCallLibrary
  .balign )" TM_NUMBER(TM_THUNK_BYTES) R"(
  .set .Lindex, .Lindex + 1
  .endr

  .type tidemarkCallLibrary, @function
tidemarkCallLibrary:
  .cfi_startproc
  pushq %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  movq %rsp, %rbp
  .cfi_def_cfa_register %rbp
  subq $464, %rsp
  movq %r11, -8(%rbp)
  movq %rax, -24(%rbp)
  movq %rdi, -32(%rbp)
  movq %rsi, -40(%rbp)
  movq %rdx, -48(%rbp)
  movq %rcx, -56(%rbp)
  movq %r8, -64(%rbp)
  movq %r9, -72(%rbp)
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movups %xmm\n, -208+16*\n(%rbp)
  .endr
  movl %r11d, %edi
  call tidemarkEnterLibrary
  movq %rax, %r11
  movq %rdx, -16(%rbp)

  leaq 16(%rbp), %rsi
  movq %rsp, %rdi
  movl $32, %ecx
  rep movsq
  movq -24(%rbp), %rax
  movq -32(%rbp), %rdi
  movq -40(%rbp), %rsi
  movq -48(%rbp), %rdx
  movq -56(%rbp), %rcx
  movq -64(%rbp), %r8
  movq -72(%rbp), %r9
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movups -208+16*\n(%rbp), %xmm\n
  .endr
  call *%r11

  movq %rax, -24(%rbp)
  movq %rdx, -32(%rbp)
  movups %xmm0, -208(%rbp)
  movups %xmm1, -192(%rbp)
  movl -8(%rbp), %edi
  movl -16(%rbp), %esi
  call tidemarkLeaveLibrary
  movq -24(%rbp), %rax
  movq -32(%rbp), %rdx
  movups -208(%rbp), %xmm0
  movups -192(%rbp), %xmm1
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size tidemarkCallLibrary, . - tidemarkCallLibrary
  .popsection
)");
