//! A small safe library for tests that run in the guest.
//!
//! An [`Event`] writes samples to its ring while a workload runs, and a program from [`Bpf`]
//! decides which. Outside a guest, opening an event or loading a program is an error.

mod bpf;
mod cgroup;
mod child;
mod event;
mod filter;
mod globals;
mod guest;
mod mapping;
mod needs;
mod perf_tool;
pub mod probe;
mod record;
mod ring;
mod sample;
pub mod workload;

pub use bpf::{Bpf, Object, OpenBpf};
pub use cgroup::Cgroup;
pub use child::Child;
pub use event::{Event, EventBuilder, Link, ReadFormat, Target};
pub use filter::AddressFilter;
pub use globals::Plain;
pub use guest::{Errno, errno, online_cpus, pid, pin_to_cpu, skip, tid};
pub use perf_event_open_sys::bindings as sys;
pub use perf_tool::{PerfRecord, PerfStat, RecordedEvent};
pub use perfsieve_protocol::needs::Need;
pub use record::{Record, Samples};
pub use sample::{Fields, Sample};
pub use workload::{FreshPages, PAGE_SIZE};

/// The compiled `bpf-progs/*.bpf.c`.
pub mod objects {
    use crate::Object;
    include!(concat!(env!("OUT_DIR"), "/objects.rs"));
}

/// Types and constants shared with the BPF programs: `bpf-progs/shared/*.h`.
#[allow(non_camel_case_types, non_upper_case_globals, reason = "C names")]
#[allow(unused_qualifications, clippy::undocumented_unsafe_blocks, reason = "generated")]
pub mod shared {
    include!(concat!(env!("OUT_DIR"), "/shared.rs"));
}

/// The series' own additions to the kernel's interface: `bpf-progs/uapi/*.h`.
#[allow(non_camel_case_types, non_upper_case_globals, reason = "C names")]
#[allow(unused_qualifications, clippy::undocumented_unsafe_blocks, reason = "generated")]
pub mod uapi {
    include!(concat!(env!("OUT_DIR"), "/uapi.rs"));
}
