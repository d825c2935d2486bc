//! Reads what a guest says: the kernel's log, init's checkpoints and each job's output.
//!
//! Nothing here does I/O. A [`session::Session`] turns one boot's frames and console lines into stages.

pub mod capture;
pub mod kernel_log;
pub mod session;
pub mod trace;
