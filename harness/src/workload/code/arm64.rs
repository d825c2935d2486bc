//! The code for arm64.

use std::arch::global_asm;

pub const SECOND_INSTRUCTION: u64 = 4;
pub const GETPGID: &str = "__arm64_sys_getpgid";

global_asm!(
    ".pushsection .text",
    ".balign 4",
    ".globl perfsieve_syscall, perfsieve_probed_function",
    ".macro at_depth name, access:vararg",
    r".globl \name, \name\()_instruction, \name\()_return",
    // A frame pointer of zero ends the chain, as it does in a process's first function.
    r"\name:",
    "    stp x29, x30, [sp, #-16]!",
    "    mov x29, xzr",
    "    mov w2, #1",
    "    b 3f",
    "2:  stp x29, x30, [sp, #-16]!",
    "    mov x29, sp",
    "3:  subs x1, x1, #1",
    "    b.eq 4f",
    "    bl 2b",
    r"\name\()_return:",
    "    ldp x29, x30, [sp], #16",
    "    ret",
    r"\name\()_instruction:",
    r"4:  \access",
    "    ldp x29, x30, [sp], #16",
    "    ret",
    ".endm",
    "at_depth perfsieve_store, strb w2, [x0]",
    "at_depth perfsieve_load, ldrb w2, [x0]",
    "perfsieve_syscall:",
    "    mov x8, x1",
    "    mov x9, x29",
    "    mov x29, xzr",
    "    svc #0",
    "    mov x29, x9",
    "    ret",
    "perfsieve_probed_function:",
    "    mov x1, x0",
    "    add x0, x1, #1",
    "    ret",
    ".popsection",
);
