//! Names everything that the first release of this crate exported, with its full signature.
//!
//! Nothing here runs: the test is that it compiles. If it does not, a change breaks the crate's
//! users, so mend the change and leave these lines as they are. A pattern without `..` and a `match`
//! without `_` also forbid a new field or variant. A `where` clause lists a type's traits.

#![allow(deprecated, reason = "deprecated items are still released")]
#![allow(dead_code, reason = "compiled, never called")]
#![allow(clippy::type_complexity, reason = "signatures are spelled out")]

mod events;
mod guest;
mod objects;
mod probe;
mod samples;
mod shared;
mod uapi;
mod workload;

fn is<T>(_: T) {}
