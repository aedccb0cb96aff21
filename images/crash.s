# Generated from crash.c by `python -m tests.support.crash_handler`. Do not edit.
	.file	"<stdin>"
	.text
	.section	.rodata.str1.1,"aMS",@progbits,1
.LC0:
	.string	""
.LC1:
	.string	"%s\t0x%lx\t%.3000s\n"
	.text
	.type	write_frame, @function
write_frame:
.LFB24:
	.cfi_startproc
	pushq	%rbx
	.cfi_def_cfa_offset 16
	.cfi_offset 3, -16
	subq	$4128, %rsp
	.cfi_def_cfa_offset 4144
	movq	%rdi, %rbx
	pxor	%xmm0, %xmm0
	movaps	%xmm0, (%rsp)
	movaps	%xmm0, 16(%rsp)
	movq	%rsp, %rsi
	call	dladdr@PLT
	testl	%eax, %eax
	jne	.L2
	leaq	.LC0(%rip), %rax
	movq	%rax, (%rsp)
.L2:
	movq	16(%rsp), %r9
	testq	%r9, %r9
	leaq	.LC0(%rip), %rax
	cmove	%rax, %r9
	leaq	32(%rsp), %rdi
	subq	8(%rsp), %rbx
	movq	%rbx, %r8
	movq	(%rsp), %rcx
	leaq	.LC1(%rip), %rdx
	movl	$4096, %esi
	movl	$0, %eax
	call	snprintf@PLT
	leal	-1(%rax), %edx
	cmpl	$4094, %edx
	jbe	.L7
.L1:
	addq	$4128, %rsp
	.cfi_remember_state
	.cfi_def_cfa_offset 16
	popq	%rbx
	.cfi_def_cfa_offset 8
	ret
.L7:
	.cfi_restore_state
	movslq	%eax, %rdx
	leaq	32(%rsp), %rsi
	movl	report(%rip), %edi
	call	write@PLT
	jmp	.L1
	.cfi_endproc
.LFE24:
	.size	write_frame, .-write_frame
	.type	on_signal, @function
on_signal:
.LFB25:
	.cfi_startproc
	pushq	%r14
	.cfi_def_cfa_offset 16
	.cfi_offset 14, -16
	pushq	%r13
	.cfi_def_cfa_offset 24
	.cfi_offset 13, -24
	pushq	%r12
	.cfi_def_cfa_offset 32
	.cfi_offset 12, -32
	pushq	%rbp
	.cfi_def_cfa_offset 40
	.cfi_offset 6, -40
	pushq	%rbx
	.cfi_def_cfa_offset 48
	.cfi_offset 3, -48
	subq	$768, %rsp
	.cfi_def_cfa_offset 816
	movl	%edi, %ebp
	movq	%rsi, %r12
	movl	entered(%rip), %ebx
	leal	1(%rbx), %eax
	movl	%eax, entered(%rip)
	testl	%ebx, %ebx
	je	.L9
	movl	$0, %esi
	call	signal@PLT
	jmp	.L10
.L9:
	movq	%rdx, %r13
	call	getpid@PLT
	cmpl	script(%rip), %eax
	je	.L23
.L11:
	movslq	%ebp, %rax
	leaq	(%rax,%rax,8), %rdx
	leaq	(%rax,%rdx,2), %rdx
	leaq	displaced(%rip), %rax
	leaq	(%rax,%rdx,8), %rsi
	movl	$0, %edx
	movl	%ebp, %edi
	call	sigaction@PLT
.L10:
	cmpl	$0, 8(%r12)
	jle	.L24
.L8:
	addq	$768, %rsp
	.cfi_remember_state
	.cfi_def_cfa_offset 48
	popq	%rbx
	.cfi_def_cfa_offset 40
	popq	%rbp
	.cfi_def_cfa_offset 32
	popq	%r12
	.cfi_def_cfa_offset 24
	popq	%r13
	.cfi_def_cfa_offset 16
	popq	%r14
	.cfi_def_cfa_offset 8
	ret
.L23:
	.cfi_restore_state
	movq	168(%r13), %r13
	movl	stack_signal(%rip), %edi
	call	raise@PLT
	movq	%r13, %rdi
	call	write_frame
	movq	%rsp, %r14
	movl	$96, %esi
	movq	%r14, %rdi
	call	backtrace@PLT
	movq	%r14, %rdx
.L15:
	cmpl	%eax, %ebx
	jge	.L11
	addl	$1, %ebx
	addq	$8, %rdx
	cmpq	%r13, -8(%rdx)
	jne	.L15
	cmpl	%ebx, %eax
	jle	.L11
	movslq	%ebx, %rdx
	leaq	(%rsp,%rdx,8), %r13
	subl	%ebx, %eax
	addq	%rdx, %rax
	leaq	(%r14,%rax,8), %rbx
.L17:
	movq	0(%r13), %rax
	leaq	-1(%rax), %rdi
	call	write_frame
	addq	$8, %r13
	cmpq	%rbx, %r13
	jne	.L17
	jmp	.L11
.L24:
	movl	%ebp, %edi
	call	raise@PLT
	jmp	.L8
	.cfi_endproc
.LFE25:
	.size	on_signal, .-on_signal
	.type	on_trace, @function
on_trace:
.LFB27:
	.cfi_startproc
	movl	$0, %eax
	cmpl	$1, %edx
	je	.L35
	ret
.L35:
	subq	$8, %rsp
	.cfi_def_cfa_offset 16
	movq	%rcx, %rdx
	movl	$0, %ecx
	movq	error_observer(%rip), %rdi
	call	PyObject_CallFunctionObjArgs@PLT
	movq	%rax, %rdi
	testq	%rax, %rax
	je	.L27
	call	Py_DecRef@PLT
	movl	$0, %eax
.L25:
	addq	$8, %rsp
	.cfi_remember_state
	.cfi_def_cfa_offset 8
	ret
.L27:
	.cfi_restore_state
	movq	PyExc_RecursionError@GOTPCREL(%rip), %rax
	movq	(%rax), %rdi
	call	PyErr_ExceptionMatches@PLT
	testl	%eax, %eax
	jne	.L28
	movq	PyExc_MemoryError@GOTPCREL(%rip), %rax
	movq	(%rax), %rdi
	call	PyErr_ExceptionMatches@PLT
	testl	%eax, %eax
	je	.L30
.L28:
	call	PyErr_Clear@PLT
	movl	$0, %eax
	jmp	.L25
.L30:
	movl	$-1, %eax
	jmp	.L25
	.cfi_endproc
.LFE27:
	.size	on_trace, .-on_trace
	.globl	lab_watch
	.type	lab_watch, @function
lab_watch:
.LFB26:
	.cfi_startproc
	pushq	%r15
	.cfi_def_cfa_offset 16
	.cfi_offset 15, -16
	pushq	%r14
	.cfi_def_cfa_offset 24
	.cfi_offset 14, -24
	pushq	%r13
	.cfi_def_cfa_offset 32
	.cfi_offset 13, -32
	pushq	%r12
	.cfi_def_cfa_offset 40
	.cfi_offset 12, -40
	pushq	%rbp
	.cfi_def_cfa_offset 48
	.cfi_offset 6, -48
	pushq	%rbx
	.cfi_def_cfa_offset 56
	.cfi_offset 3, -56
	subq	$376, %rsp
	.cfi_def_cfa_offset 432
	cmpl	$0, script(%rip)
	je	.L42
.L37:
	leaq	216(%rsp), %rdi
	movl	$18, %ecx
	movl	$0, %eax
	rep stosq
	leaq	on_signal(%rip), %rax
	movq	%rax, 208(%rsp)
	movl	$134217732, 344(%rsp)
	leaq	fatal(%rip), %rbp
	leaq	20(%rbp), %r15
	leaq	48(%rsp), %r14
	leaq	208(%rsp), %r13
	movq	%rax, %r12
	jmp	.L39
.L42:
	movl	%edi, %ebp
	movl	%esi, %ebx
	movq	$0, 24(%rsp)
	movl	$262144, %edi
	call	malloc@PLT
	movq	%rax, 16(%rsp)
	movq	$262144, 32(%rsp)
	leaq	16(%rsp), %rdi
	movl	$0, %esi
	call	sigaltstack@PLT
	leaq	8(%rsp), %rdi
	movl	$1, %esi
	call	backtrace@PLT
	movl	%ebp, report(%rip)
	movl	%ebx, stack_signal(%rip)
	call	getpid@PLT
	movl	%eax, script(%rip)
	jmp	.L37
.L38:
	addq	$4, %rbp
	cmpq	%r15, %rbp
	je	.L43
.L39:
	movl	0(%rbp), %ebx
	movq	%r14, %rdx
	movq	%r13, %rsi
	movl	%ebx, %edi
	call	sigaction@PLT
	cmpq	%r12, 48(%rsp)
	je	.L38
	movslq	%ebx, %rbx
	leaq	(%rbx,%rbx,8), %rax
	leaq	(%rbx,%rax,2), %rax
	leaq	displaced(%rip), %rcx
	leaq	(%rcx,%rax,8), %rax
	movdqa	48(%rsp), %xmm0
	movups	%xmm0, (%rax)
	movdqa	64(%rsp), %xmm1
	movups	%xmm1, 16(%rax)
	movdqa	80(%rsp), %xmm2
	movups	%xmm2, 32(%rax)
	movdqa	96(%rsp), %xmm3
	movups	%xmm3, 48(%rax)
	movdqa	112(%rsp), %xmm4
	movups	%xmm4, 64(%rax)
	movdqa	128(%rsp), %xmm5
	movups	%xmm5, 80(%rax)
	movdqa	144(%rsp), %xmm6
	movups	%xmm6, 96(%rax)
	movdqa	160(%rsp), %xmm7
	movups	%xmm7, 112(%rax)
	movdqa	176(%rsp), %xmm0
	movups	%xmm0, 128(%rax)
	movq	192(%rsp), %rdx
	movq	%rdx, 144(%rax)
	jmp	.L38
.L43:
	addq	$376, %rsp
	.cfi_def_cfa_offset 56
	popq	%rbx
	.cfi_def_cfa_offset 48
	popq	%rbp
	.cfi_def_cfa_offset 40
	popq	%r12
	.cfi_def_cfa_offset 32
	popq	%r13
	.cfi_def_cfa_offset 24
	popq	%r14
	.cfi_def_cfa_offset 16
	popq	%r15
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
.LFE26:
	.size	lab_watch, .-lab_watch
	.globl	lab_trace_errors
	.type	lab_trace_errors, @function
lab_trace_errors:
.LFB28:
	.cfi_startproc
	subq	$8, %rsp
	.cfi_def_cfa_offset 16
	movq	%rdi, error_observer(%rip)
	movl	$0, %esi
	leaq	on_trace(%rip), %rdi
	call	PyEval_SetTrace@PLT
	addq	$8, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
.LFE28:
	.size	lab_trace_errors, .-lab_trace_errors
	.local	error_observer
	.comm	error_observer,8,8
	.local	entered
	.comm	entered,4,4
	.local	script
	.comm	script,4,4
	.local	stack_signal
	.comm	stack_signal,4,4
	.local	report
	.comm	report,4,4
	.local	displaced
	.comm	displaced,9880,32
	.section	.rodata
	.align 16
	.type	fatal, @object
	.size	fatal, 20
fatal:
	.long	11
	.long	7
	.long	4
	.long	8
	.long	6
	.section	.note.GNU-stack,"",@progbits
