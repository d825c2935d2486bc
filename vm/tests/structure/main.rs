//! The rules of docs/architecture.md that can be read off the source.

mod layers;
mod source;
