//! The patch author's tools.

mod carry;
pub mod check;
pub mod coverage;
pub mod edit;
pub mod export;
pub mod figures;
mod memo;
pub mod prove;
pub mod rebase;
pub mod refresh;
mod repository;
mod scripts;
mod siblings;
pub mod workspace;
