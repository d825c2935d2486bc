//! A module a command.

pub mod build;
pub mod vm_run;
pub mod vm_test;
