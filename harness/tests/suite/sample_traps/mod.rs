//! The ways in which preparing a sample early can go wrong.

mod callchain;
mod dropping;
mod listeners;
mod values;
