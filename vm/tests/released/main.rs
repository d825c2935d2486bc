//! Names everything that the first release of this crate exported, with its full signature.
//!
//! Nothing here runs: the test is that it compiles. If it does not, a change breaks the crate's
//! users, so mend the change and leave these lines as they are. A pattern without `..` and a `match`
//! without `_` also forbid a new field or variant. A `where` clause lists a type's traits.

#![allow(deprecated, reason = "deprecated items are still released")]
#![allow(dead_code, reason = "compiled, never called")]
#![allow(clippy::type_complexity, reason = "signatures are spelled out")]

mod assets;
mod bench;
mod cache;
mod commands;
mod digest;
mod error;
mod files;
mod guest;
mod host;
mod kernel;
mod machine;
mod patches;
mod process;
mod progress;
mod report;
mod run;
mod series;
mod setup;
mod source;
mod tree;
mod userspace;
mod verdict;
mod verdict_parts;

fn is<T>(_: T) {}
