//! The patch author's tools.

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
pub mod workspace;
