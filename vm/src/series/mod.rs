//! The patch author's tools.

pub(crate) mod check;
pub(crate) mod coverage;
pub(crate) mod edit;
pub(crate) mod export;
pub(crate) mod figures;
mod memo;
pub(crate) mod prove;
pub(crate) mod rebase;
pub(crate) mod refresh;
mod repository;
mod scripts;
pub(crate) mod workspace;

pub use crate::compat::series::*;
