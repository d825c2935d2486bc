//! Code whose addresses and stack frames do not depend on the compiler.

use std::arch::global_asm;
use std::iter;

global_asm!(
    ".pushsection .text",
    ".globl perfsieve_store, perfsieve_store_instruction, perfsieve_store_return",
    ".globl perfsieve_probed_function",
    // A frame pointer of zero ends the chain, as it does in a process's first function.
    "perfsieve_store:",
    "    push rbp",
    "    xor ebp, ebp",
    "    jmp 3f",
    "2:  push rbp",
    "    mov rbp, rsp",
    "3:  dec rsi",
    "    jz perfsieve_store_instruction",
    "    call 2b",
    "perfsieve_store_return:",
    "    pop rbp",
    "    ret",
    "perfsieve_store_instruction:",
    "    mov byte ptr [rdi], 1",
    "    pop rbp",
    "    ret",
    "perfsieve_probed_function:",
    "    mov rax, rdi",
    "    inc rax",
    "    ret",
    ".popsection",
);

unsafe extern "C" {
    /// Writes a byte to `target` with `frames` user frames on the stack, at least one.
    pub(super) fn perfsieve_store(target: *mut u8, frames: usize);
    safe static perfsieve_store_instruction: u8;
    safe static perfsieve_store_return: u8;
    safe fn perfsieve_probed_function(argument: u64) -> u64;
}

/// The instruction with which [`super::FreshPages`] touches a page. It is three bytes long.
pub fn store_address() -> u64 {
    &raw const perfsieve_store_instruction as u64
}

/// The user frames of a page fault in [`super::FreshPages::touch_at_depth`], innermost first.
pub fn store_callchain(frames: usize) -> Vec<u64> {
    let callers = iter::repeat(&raw const perfsieve_store_return as u64);
    iter::once(store_address()).chain(callers).take(frames).collect()
}

/// How far into [`probed_function`] its second instruction starts.
pub const PROBED_FUNCTION_SECOND_INSTRUCTION: u64 = 3;

/// A target for uprobes. Returns `argument + 1`.
pub fn probed_function(argument: u64) -> u64 {
    perfsieve_probed_function(argument)
}

pub fn probed_function_address() -> u64 {
    perfsieve_probed_function as *const () as u64
}
