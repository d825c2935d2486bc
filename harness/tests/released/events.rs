use std::fmt::{Binary, Debug, LowerHex, Octal, UpperHex};
use std::ops::{
    BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Not, Sub, SubAssign,
};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use bitflags::Flags;
use bitflags::iter::{Iter, IterNames};
use perfsieve_harness::probe::Probe;
use perfsieve_harness::{
    Cgroup, Event, EventBuilder, Fields, Link, ReadFormat, Record, Samples, Target, sys,
};

use crate::is;

#[allow(clippy::extra_unused_lifetimes, reason = "the body uses it")]
fn event<'a>()
where
    Event: AsFd + Debug + Send + Sync,
{
    let _: fn(&Event, i32) -> Result<()> = Event::set_gate;
    let _: fn(&Event, &[u64]) -> Result<()> = Event::attach_cgroups;
    let _: fn(&Event, u64) -> Result<Vec<u64>> = Event::read_cgroup;
    let _: fn(&Event, u64, usize) -> Result<Vec<u64>> = Event::read_cgroup_with_room;
    let _: fn(u32) -> EventBuilder<'a> = Event::software;
    let _: fn() -> EventBuilder<'a> = Event::page_faults;
    let _: fn(Duration) -> EventBuilder<'a> = Event::cpu_clock;
    let _: fn(u64) -> EventBuilder<'a> = Event::breakpoint;
    let _: fn(u64) -> EventBuilder<'a> = Event::code_breakpoint;
    let _: fn(&str) -> Result<EventBuilder<'a>> = Event::tracepoint;
    let _: fn(&Probe) -> Result<EventBuilder<'a>> = Event::probe;
    let _: fn(&mut Event) -> Result<Samples> = Event::samples;
    let _: fn(&mut Event) -> Result<Vec<Record>> = Event::records;
    let _: fn(&Event) -> Result<()> = Event::enable;
    let _: fn(&Event) -> Result<()> = Event::disable;
    let _: fn(&Event) -> Result<()> = Event::reset;
    let _: fn(&Event, u64) -> Result<()> = Event::refresh;
    let _: fn(&Event) -> Result<u64> = Event::id;
    let _: fn(&Event) -> Result<u64> = Event::count;
    let _: fn(&Event) -> Result<u64> = Event::lost;
    let _: fn(&Event) -> Result<Vec<u64>> = Event::read;
    let _: unsafe fn(&Event, u32, u64) -> Result<i32> = Event::raw_ioctl;
}

fn event_record(this: &mut Event, workload: impl FnOnce()) -> Result<Samples> {
    Event::record(this, workload)
}

fn event_while_enabled<T>(this: &Event, workload: impl FnOnce() -> T) -> Result<T> {
    Event::while_enabled::<T>(this, workload)
}

fn event_attach(this: &Event, program: impl AsFd) -> Result<()> {
    Event::attach(this, program)
}

fn event_link(this: &Event, program: impl AsFd) -> Result<Link> {
    Event::link(this, program)
}

fn event_link_with_cookie(this: &Event, program: impl AsFd, cookie: u64) -> Result<Link> {
    Event::link_with_cookie(this, program, cookie)
}

fn event_builder<'a>()
where
    EventBuilder<'static>: Clone + Send + Sync,
{
    let _: fn(u32, u64) -> EventBuilder<'a> = EventBuilder::new;
    let _: fn(EventBuilder<'a>, Fields) -> EventBuilder<'a> = EventBuilder::sample;
    let _: fn(EventBuilder<'a>, u64) -> EventBuilder<'a> = EventBuilder::period;
    let _: fn(EventBuilder<'a>) -> EventBuilder<'a> = EventBuilder::counting;
    let _: fn(EventBuilder<'a>, ReadFormat) -> EventBuilder<'a> = EventBuilder::read_format;
    let _: fn(EventBuilder<'a>) -> EventBuilder<'a> = EventBuilder::inherit;
    let _: fn(EventBuilder<'a>, Target<'a>) -> EventBuilder<'a> = EventBuilder::target;
    let _: fn(EventBuilder<'a>, u32) -> EventBuilder<'a> = EventBuilder::cpu;
    let _: fn(EventBuilder<'a>, &'a Event) -> EventBuilder<'a> = EventBuilder::group;
    let _: fn(EventBuilder<'a>, usize) -> EventBuilder<'a> = EventBuilder::ring_pages;
    let _: fn(&EventBuilder<'a>) -> Result<Event> = EventBuilder::open;
}

fn event_builder_filter<'a>(this: EventBuilder<'a>, program: &'a impl AsFd) -> EventBuilder<'a> {
    EventBuilder::filter(this, program)
}

fn event_builder_attr<'a>(
    this: EventBuilder<'a>,
    change: impl FnOnce(&mut sys::perf_event_attr),
) -> EventBuilder<'a> {
    EventBuilder::attr(this, change)
}

fn link()
where
    Link: Debug + Send + Sync,
{
}

fn read_format()
where
    ReadFormat: Binary
        + BitAndAssign
        + BitAnd<Output = ReadFormat>
        + BitOrAssign
        + BitOr<Output = ReadFormat>
        + BitXorAssign
        + BitXor<Output = ReadFormat>
        + Clone
        + Copy
        + Debug
        + Default
        + Eq
        + Extend<ReadFormat>
        + Flags<Bits = u64>
        + FromIterator<ReadFormat>
        + IntoIterator<Item = ReadFormat>
        + LowerHex
        + Not<Output = ReadFormat>
        + Octal
        + PartialEq
        + SubAssign
        + Sub<Output = ReadFormat>
        + UpperHex
        + Send
        + Sync,
{
    let _: ReadFormat = ReadFormat::TOTAL_TIME_ENABLED;
    let _: ReadFormat = ReadFormat::TOTAL_TIME_RUNNING;
    let _: ReadFormat = ReadFormat::ID;
    let _: ReadFormat = ReadFormat::GROUP;
    let _: ReadFormat = ReadFormat::LOST;
    let _: fn(&str) -> Option<ReadFormat> = ReadFormat::from_name;
    let _: fn(&mut ReadFormat, ReadFormat) = ReadFormat::insert;
    let _: fn(&mut ReadFormat, ReadFormat) = ReadFormat::remove;
    let _: fn(&mut ReadFormat, ReadFormat) = ReadFormat::toggle;
    let _: fn(&mut ReadFormat, ReadFormat, bool) = ReadFormat::set;
}

const fn read_format_empty() -> ReadFormat {
    ReadFormat::empty()
}

const fn read_format_all() -> ReadFormat {
    ReadFormat::all()
}

const fn read_format_bits(this: &ReadFormat) -> u64 {
    ReadFormat::bits(this)
}

const fn read_format_from_bits(bits: u64) -> Option<ReadFormat> {
    ReadFormat::from_bits(bits)
}

const fn read_format_from_bits_truncate(bits: u64) -> ReadFormat {
    ReadFormat::from_bits_truncate(bits)
}

const fn read_format_from_bits_retain(bits: u64) -> ReadFormat {
    ReadFormat::from_bits_retain(bits)
}

const fn read_format_is_empty(this: &ReadFormat) -> bool {
    ReadFormat::is_empty(this)
}

const fn read_format_is_all(this: &ReadFormat) -> bool {
    ReadFormat::is_all(this)
}

const fn read_format_intersects(this: &ReadFormat, other: ReadFormat) -> bool {
    ReadFormat::intersects(this, other)
}

const fn read_format_contains(this: &ReadFormat, other: ReadFormat) -> bool {
    ReadFormat::contains(this, other)
}

const fn read_format_intersection(this: ReadFormat, other: ReadFormat) -> ReadFormat {
    ReadFormat::intersection(this, other)
}

const fn read_format_union(this: ReadFormat, other: ReadFormat) -> ReadFormat {
    ReadFormat::union(this, other)
}

const fn read_format_difference(this: ReadFormat, other: ReadFormat) -> ReadFormat {
    ReadFormat::difference(this, other)
}

const fn read_format_symmetric_difference(this: ReadFormat, other: ReadFormat) -> ReadFormat {
    ReadFormat::symmetric_difference(this, other)
}

const fn read_format_complement(this: ReadFormat) -> ReadFormat {
    ReadFormat::complement(this)
}

const fn read_format_iter(this: &ReadFormat) -> Iter<ReadFormat> {
    ReadFormat::iter(this)
}

const fn read_format_iter_names(this: &ReadFormat) -> IterNames<ReadFormat> {
    ReadFormat::iter_names(this)
}

fn target<'a>(value: Target<'a>)
where
    Target<'static>: Clone + Copy + Debug + Send + Sync,
{
    match value {
        Target::Task(field) => is::<u32>(field),
        Target::Cgroup(field) => is::<&'a Cgroup>(field),
        Target::ThisThread | Target::AllTasks => {}
    }
}
