//! A module a command.

pub mod build;
