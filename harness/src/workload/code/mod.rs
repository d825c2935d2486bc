//! Code whose addresses and stack frames do not depend on the compiler.

#[cfg_attr(target_arch = "aarch64", path = "arm64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
pub(super) mod arch;

use std::iter;

unsafe extern "C" {
    /// Writes a byte to `target` with `frames` user frames on the stack, at least one.
    pub(super) fn perfsieve_store(target: *mut u8, frames: usize);
    /// Reads a byte of `source` in the same way.
    pub(super) fn perfsieve_load(source: *const u8, frames: usize);
    /// Makes a system call of one argument, with one user frame whoever calls it.
    pub(super) fn perfsieve_syscall(argument: u64, number: libc::c_long);
    safe static perfsieve_store_instruction: u8;
    safe static perfsieve_store_return: u8;
    safe fn perfsieve_probed_function(argument: u64) -> u64;
}

/// The instruction with which [`super::FreshPages`] touches a page.
pub fn store_address() -> u64 {
    &raw const perfsieve_store_instruction as u64
}

/// The user frames of a page fault in [`super::FreshPages::touch_at_depth`], innermost first.
pub fn store_callchain(frames: usize) -> Vec<u64> {
    let callers = iter::repeat(&raw const perfsieve_store_return as u64);
    iter::once(store_address()).chain(callers).take(frames).collect()
}

/// How far into [`probed_function`] its second instruction starts.
pub const PROBED_FUNCTION_SECOND_INSTRUCTION: u64 = arch::SECOND_INSTRUCTION;

/// A target for uprobes. Returns `argument + 1`.
pub fn probed_function(argument: u64) -> u64 {
    perfsieve_probed_function(argument)
}

pub fn probed_function_address() -> u64 {
    perfsieve_probed_function as *const () as u64
}
