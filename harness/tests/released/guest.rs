use std::fmt::Debug;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use anyhow::Result;
use libbpf_rs::{Link, MapHandle, OpenObject};
use perfsieve_harness as harness;
use perfsieve_harness::{
    AddressFilter, Bpf, Cgroup, Child, Errno, FreshPages, Object, OpenBpf, Plain,
};
use rustix::io;

use crate::is;

fn items() {
    let _: fn() -> u32 = harness::online_cpus;
    let _: fn() -> u32 = harness::pid;
    let _: fn(u32) -> Result<()> = harness::pin_to_cpu;
    let _: fn(&str) -> ! = harness::skip;
    let _: fn() -> u32 = harness::tid;
    const _: usize = harness::PAGE_SIZE;
    #[allow(unused_qualifications, reason = "two paths to one type")]
    let _: fn(Errno) -> io::Errno = |same| same;
    let _: fn(harness::sys::perf_event_attr) -> perf_event_open_sys::bindings::perf_event_attr =
        |same| same;
}

fn bpf()
where
    Bpf: AsFd + Send + Sync,
{
    let _: fn(Object, &[&str]) -> Result<Bpf> = Bpf::load;
    let _: fn(Object, &[&str]) -> Result<OpenBpf> = Bpf::open;
    let _: fn(Object, &str) -> Result<String> = Bpf::refusal;
    let _: for<'s> fn(&'s Bpf, &str) -> Result<BorrowedFd<'s>> = Bpf::program;
    let _: fn(&Bpf, &str) -> Result<Link> = Bpf::attach;
    let _: fn(&Bpf, &str) -> Result<MapHandle> = Bpf::map;
}

fn bpf_set_slot(this: &Bpf, map: &str, index: u32, file: impl AsFd) -> Result<()> {
    Bpf::set_slot(this, map, index, file)
}

fn bpf_get<T: Plain>(this: &Bpf, name: &str) -> Result<T> {
    Bpf::get::<T>(this, name)
}

fn bpf_set<T: Plain>(this: &Bpf, name: &str, value: T) -> Result<()> {
    Bpf::set::<T>(this, name, value)
}

fn bpf_get_array<T: Plain>(this: &Bpf, name: &str, count: usize) -> Result<Vec<T>> {
    Bpf::get_array::<T>(this, name, count)
}

fn object(value: Object)
where
    Object: Clone + Copy + Debug + Send + Sync,
{
    let Object { name, elf } = value;
    is::<&'static str>(name);
    is::<&'static [u8]>(elf);
}

fn open_bpf(value: OpenBpf)
where
    OpenBpf: Send + Sync,
{
    let OpenBpf { object, .. } = value;
    is::<OpenObject>(object);
    let _: fn(OpenBpf) -> Result<Bpf> = OpenBpf::load;
}

fn open_bpf_replacing(this: OpenBpf, target: impl AsFd, function: &str) -> Result<OpenBpf> {
    OpenBpf::replacing(this, target, function)
}

fn open_bpf_constant<T: Plain>(this: OpenBpf, value: T) -> Result<OpenBpf> {
    OpenBpf::constant::<T>(this, value)
}

fn cgroup()
where
    Cgroup: AsFd + Debug + Send + Sync,
{
    let _: fn(&str) -> Result<Cgroup> = Cgroup::create;
    let _: fn(&Cgroup, &str) -> Result<Cgroup> = Cgroup::child;
    let _: fn(&Cgroup) -> u64 = Cgroup::id;
    let _: fn(&Cgroup) -> &Path = Cgroup::path;
    let _: fn(&Cgroup) -> String = Cgroup::name;
    let _: fn(&Cgroup) -> Result<()> = Cgroup::enter;
    let _: fn(&Cgroup, u32) -> Result<()> = Cgroup::add;
    let _: fn() -> Result<()> = Cgroup::leave;
    let _: fn(Cgroup) -> Result<()> = Cgroup::remove;
}

fn child()
where
    Child: Debug + Send + Sync,
{
    let _: fn(&Child) -> u32 = Child::pid;
    let _: fn(&mut Child) -> Result<()> = Child::start;
    let _: fn(Child) -> Result<()> = Child::finish;
    let _: fn(Child) -> Result<()> = Child::kill;
}

fn child_run(work: impl FnOnce() -> Result<()>) -> Result<u32> {
    Child::run(work)
}

fn child_paused(work: impl FnOnce() -> Result<()>) -> Result<Child> {
    Child::paused(work)
}

fn address_filter()
where
    AddressFilter: AsFd + Send + Sync,
{
    let _: fn(Range<u64>) -> Result<AddressFilter> = AddressFilter::load;
    let _: fn(&AddressFilter, u32) -> Result<()> = AddressFilter::only_process;
    let _: fn(&AddressFilter) -> Result<u64> = AddressFilter::kept;
    let _: fn(&AddressFilter) -> Result<u64> = AddressFilter::dropped;
}

fn plain<T: Plain, const N: usize>(value: T) -> (impl Copy, impl Plain)
where
    u8: Plain,
    u16: Plain,
    u32: Plain,
    u64: Plain,
    i32: Plain,
    i64: Plain,
{
    (value, [value; N])
}

#[derive(Clone, Copy)]
struct Implementor(u8);

// SAFETY: every bit pattern is a `u8`.
unsafe impl Plain for Implementor {}

fn call_errno<T>(result: Result<T>) -> Option<Errno> {
    harness::errno::<T>(result)
}

fn fresh_pages()
where
    FreshPages: Debug + Send + Sync,
{
    let _: fn(usize) -> Result<FreshPages> = FreshPages::map;
    let _: fn(usize) -> Result<FreshPages> = FreshPages::map_huge;
    let _: fn(&FreshPages) -> Range<usize> = FreshPages::all;
    let _: fn(&FreshPages, usize) -> u64 = FreshPages::address;
    let _: fn(&FreshPages, Range<usize>) -> Range<u64> = FreshPages::span;
    let _: fn(&FreshPages) -> Range<u64> = FreshPages::span_all;
    let _: fn(&FreshPages) = FreshPages::touch_all;
    let _: fn(&FreshPages, Range<usize>) = FreshPages::touch;
    let _: fn(&FreshPages, Range<usize>, usize) = FreshPages::touch_at_depth;
    let _: fn(&FreshPages) -> Result<()> = FreshPages::discard;
    let _: fn(&FreshPages, usize) -> Result<u64> = FreshPages::physical_address;
}

fn fresh_pages_addresses(this: &FreshPages, pages: impl IntoIterator<Item = usize>) -> Vec<u64> {
    FreshPages::addresses(this, pages)
}
