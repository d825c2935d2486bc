use std::fmt::{Binary, Debug, LowerHex, Octal, UpperHex};
use std::ops::{
    BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Deref, Not, Range, Sub,
    SubAssign,
};
use std::path::PathBuf;

use anyhow::Result;
use bitflags::Flags;
use bitflags::iter::{Iter, IterNames};
use perfsieve_harness::{Fields, PerfRecord, Record, RecordedEvent, Sample, Samples};

use crate::is;

fn perf_record()
where
    PerfRecord: Send + Sync,
{
    let _: fn(&str) -> Result<PerfRecord> = PerfRecord::new;
    let _: fn(PerfRecord, &str, &[&str]) -> PerfRecord = PerfRecord::event;
    let _: fn(PerfRecord, u32) -> PerfRecord = PerfRecord::thread;
    let _: fn(&PerfRecord, &str) -> PathBuf = PerfRecord::file;
    let _: fn(&PerfRecord) -> Result<String> = PerfRecord::messages;
    let _: fn(&PerfRecord, &[&str]) -> Result<()> = PerfRecord::run;
    let _: fn(&PerfRecord) -> Result<Vec<RecordedEvent>> = PerfRecord::recorded;
}

fn perf_record_watch<T>(this: &PerfRecord, workload: impl FnOnce() -> Result<T>) -> Result<T> {
    PerfRecord::watch::<T>(this, workload)
}

fn recorded_event(value: RecordedEvent)
where
    RecordedEvent: Debug + Send + Sync,
{
    let RecordedEvent { samples, dropped } = value;
    is::<Samples>(samples);
    is::<u64>(dropped);
}

fn record(value: Record)
where
    Record: Clone + Debug + Eq + PartialEq + Send + Sync,
{
    match value {
        Record::Sample(field) => is::<Box<Sample>>(field),
        Record::Lost { id, count } => {
            is::<u64>(id);
            is::<u64>(count);
        }
        Record::Other(field) => is::<u32>(field),
        Record::Throttle => {}
    }
}

fn samples()
where
    Samples: Clone + Debug + Default + Deref<Target = [Sample]> + Eq + PartialEq + Send + Sync,
{
    let _: fn(Vec<Record>) -> Result<Samples> = Samples::from_records;
    let _: fn(&Samples) -> Vec<u64> = Samples::addresses;
    let _: fn(Samples, Range<u64>) -> Samples = Samples::within;
}

fn samples_each<T>(this: &Samples, value: impl Fn(&Sample) -> T) -> Vec<T> {
    Samples::each::<T>(this, value)
}

fn fields()
where
    Fields: Binary
        + BitAndAssign
        + BitAnd<Output = Fields>
        + BitOrAssign
        + BitOr<Output = Fields>
        + BitXorAssign
        + BitXor<Output = Fields>
        + Clone
        + Copy
        + Debug
        + Default
        + Eq
        + Extend<Fields>
        + Flags<Bits = u64>
        + FromIterator<Fields>
        + IntoIterator<Item = Fields>
        + LowerHex
        + Not<Output = Fields>
        + Octal
        + PartialEq
        + SubAssign
        + Sub<Output = Fields>
        + UpperHex
        + Send
        + Sync,
{
    let _: Fields = Fields::IP;
    let _: Fields = Fields::TID;
    let _: Fields = Fields::TIME;
    let _: Fields = Fields::ADDR;
    let _: Fields = Fields::READ;
    let _: Fields = Fields::CALLCHAIN;
    let _: Fields = Fields::ID;
    let _: Fields = Fields::CPU;
    let _: Fields = Fields::PERIOD;
    let _: Fields = Fields::STREAM_ID;
    let _: Fields = Fields::RAW;
    let _: Fields = Fields::BRANCH_STACK;
    let _: Fields = Fields::REGS_USER;
    let _: Fields = Fields::STACK_USER;
    let _: Fields = Fields::WEIGHT;
    let _: Fields = Fields::DATA_SRC;
    let _: Fields = Fields::IDENTIFIER;
    let _: Fields = Fields::TRANSACTION;
    let _: Fields = Fields::REGS_INTR;
    let _: Fields = Fields::PHYS_ADDR;
    let _: Fields = Fields::CGROUP;
    let _: Fields = Fields::DATA_PAGE_SIZE;
    let _: Fields = Fields::CODE_PAGE_SIZE;
    let _: Fields = Fields::WEIGHT_STRUCT;
    let _: fn(&str) -> Option<Fields> = Fields::from_name;
    let _: fn(&mut Fields, Fields) = Fields::insert;
    let _: fn(&mut Fields, Fields) = Fields::remove;
    let _: fn(&mut Fields, Fields) = Fields::toggle;
    let _: fn(&mut Fields, Fields, bool) = Fields::set;
}

const fn fields_empty() -> Fields {
    Fields::empty()
}

const fn fields_all() -> Fields {
    Fields::all()
}

const fn fields_bits(this: &Fields) -> u64 {
    Fields::bits(this)
}

const fn fields_from_bits(bits: u64) -> Option<Fields> {
    Fields::from_bits(bits)
}

const fn fields_from_bits_truncate(bits: u64) -> Fields {
    Fields::from_bits_truncate(bits)
}

const fn fields_from_bits_retain(bits: u64) -> Fields {
    Fields::from_bits_retain(bits)
}

const fn fields_is_empty(this: &Fields) -> bool {
    Fields::is_empty(this)
}

const fn fields_is_all(this: &Fields) -> bool {
    Fields::is_all(this)
}

const fn fields_intersects(this: &Fields, other: Fields) -> bool {
    Fields::intersects(this, other)
}

const fn fields_contains(this: &Fields, other: Fields) -> bool {
    Fields::contains(this, other)
}

const fn fields_intersection(this: Fields, other: Fields) -> Fields {
    Fields::intersection(this, other)
}

const fn fields_union(this: Fields, other: Fields) -> Fields {
    Fields::union(this, other)
}

const fn fields_difference(this: Fields, other: Fields) -> Fields {
    Fields::difference(this, other)
}

const fn fields_symmetric_difference(this: Fields, other: Fields) -> Fields {
    Fields::symmetric_difference(this, other)
}

const fn fields_complement(this: Fields) -> Fields {
    Fields::complement(this)
}

const fn fields_iter(this: &Fields) -> Iter<Fields> {
    Fields::iter(this)
}

const fn fields_iter_names(this: &Fields) -> IterNames<Fields> {
    Fields::iter_names(this)
}

fn sample(value: Sample)
where
    Sample: Clone + Debug + Default + Eq + PartialEq + Send + Sync,
{
    let Sample {
        identifier,
        ip,
        pid,
        tid,
        time,
        addr,
        id,
        stream_id,
        cpu,
        period,
        read,
        callchain,
        raw,
        branches,
        user_registers,
        user_stack,
        weight,
        data_src,
        transaction,
        interrupt_registers,
        phys_addr,
        cgroup,
        data_page_size,
        code_page_size,
    } = value;
    is::<u64>(identifier);
    is::<u64>(ip);
    is::<u32>(pid);
    is::<u32>(tid);
    is::<u64>(time);
    is::<u64>(addr);
    is::<u64>(id);
    is::<u64>(stream_id);
    is::<u32>(cpu);
    is::<u64>(period);
    is::<Vec<u64>>(read);
    is::<Vec<u64>>(callchain);
    is::<Vec<u8>>(raw);
    is::<Vec<u64>>(branches);
    is::<Vec<u64>>(user_registers);
    is::<Vec<u8>>(user_stack);
    is::<u64>(weight);
    is::<u64>(data_src);
    is::<u64>(transaction);
    is::<Vec<u64>>(interrupt_registers);
    is::<u64>(phys_addr);
    is::<u64>(cgroup);
    is::<u64>(data_page_size);
    is::<u64>(code_page_size);
    let _: fn(&Sample) -> &[u64] = Sample::user_frames;
}
