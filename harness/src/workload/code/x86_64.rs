//! The code for x86-64.

use std::arch::global_asm;

pub const SECOND_INSTRUCTION: u64 = 3;
pub const GETPGID: &str = "__x64_sys_getpgid";

global_asm!(
    ".pushsection .text",
    ".globl perfsieve_syscall, perfsieve_probed_function",
    ".macro at_depth name, access:vararg",
    r".globl \name, \name\()_instruction, \name\()_return",
    // A frame pointer of zero ends the chain, as it does in a process's first function.
    r"\name:",
    "    push rbp",
    "    xor ebp, ebp",
    "    jmp 3f",
    "2:  push rbp",
    "    mov rbp, rsp",
    "3:  dec rsi",
    "    jz 4f",
    "    call 2b",
    r"\name\()_return:",
    "    pop rbp",
    "    ret",
    r"\name\()_instruction:",
    r"4:  \access",
    "    pop rbp",
    "    ret",
    ".endm",
    "at_depth perfsieve_store, mov byte ptr [rdi], 1",
    "at_depth perfsieve_load, mov al, byte ptr [rdi]",
    "perfsieve_syscall:",
    "    push rbp",
    "    xor ebp, ebp",
    "    mov rax, rsi",
    "    syscall",
    "    pop rbp",
    "    ret",
    "perfsieve_probed_function:",
    "    mov rax, rdi",
    "    inc rax",
    "    ret",
    ".popsection",
);
