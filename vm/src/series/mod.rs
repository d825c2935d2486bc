//! The patch author's tools.

pub(crate) mod check;
pub(crate) mod edit;
pub(crate) mod export;
mod memo;
pub(crate) mod prove;
pub(crate) mod refresh;
mod repository;
pub(crate) mod workspace;

pub use crate::compat::series::*;
