//! The contents of `PERF_RECORD_SAMPLE`. No I/O.

use anyhow::{Result, ensure};

use crate::record::Cursor;
use crate::{ReadFormat, sys};

bitflags::bitflags! {
    /// `PERF_SAMPLE_*`, as in an event's `sample_type` and a sample's `sample_flags`.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Fields: u64 {
        const IP = sys::PERF_SAMPLE_IP as u64;
        const TID = sys::PERF_SAMPLE_TID as u64;
        const TIME = sys::PERF_SAMPLE_TIME as u64;
        const ADDR = sys::PERF_SAMPLE_ADDR as u64;
        const READ = sys::PERF_SAMPLE_READ as u64;
        const CALLCHAIN = sys::PERF_SAMPLE_CALLCHAIN as u64;
        const ID = sys::PERF_SAMPLE_ID as u64;
        const CPU = sys::PERF_SAMPLE_CPU as u64;
        const PERIOD = sys::PERF_SAMPLE_PERIOD as u64;
        const STREAM_ID = sys::PERF_SAMPLE_STREAM_ID as u64;
        const RAW = sys::PERF_SAMPLE_RAW as u64;
        const BRANCH_STACK = sys::PERF_SAMPLE_BRANCH_STACK as u64;
        const REGS_USER = sys::PERF_SAMPLE_REGS_USER as u64;
        const STACK_USER = sys::PERF_SAMPLE_STACK_USER as u64;
        const WEIGHT = sys::PERF_SAMPLE_WEIGHT as u64;
        const DATA_SRC = sys::PERF_SAMPLE_DATA_SRC as u64;
        const IDENTIFIER = sys::PERF_SAMPLE_IDENTIFIER as u64;
        const TRANSACTION = sys::PERF_SAMPLE_TRANSACTION as u64;
        const REGS_INTR = sys::PERF_SAMPLE_REGS_INTR as u64;
        const PHYS_ADDR = sys::PERF_SAMPLE_PHYS_ADDR as u64;
        const CGROUP = sys::PERF_SAMPLE_CGROUP as u64;
        const DATA_PAGE_SIZE = sys::PERF_SAMPLE_DATA_PAGE_SIZE as u64;
        const CODE_PAGE_SIZE = sys::PERF_SAMPLE_CODE_PAGE_SIZE as u64;
        const WEIGHT_STRUCT = sys::PERF_SAMPLE_WEIGHT_STRUCT as u64;
    }
}

/// One sample. A field that the event did not ask for is zero or empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sample {
    pub identifier: u64,
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub addr: u64,
    pub id: u64,
    pub stream_id: u64,
    pub cpu: u32,
    pub period: u64,
    pub read: Vec<u64>,
    /// Innermost first, with the `PERF_CONTEXT_*` markers.
    pub callchain: Vec<u64>,
    /// With the kernel's padding.
    pub raw: Vec<u8>,
    /// Three words a branch.
    pub branches: Vec<u64>,
    pub user_registers: Vec<u64>,
    pub user_stack: Vec<u8>,
    pub weight: u64,
    pub data_src: u64,
    pub transaction: u64,
    pub interrupt_registers: Vec<u64>,
    pub phys_addr: u64,
    pub cgroup: u64,
    pub data_page_size: u64,
    pub code_page_size: u64,
}

/// The parts of an event's attributes that shape its records.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Layout {
    pub fields: Fields,
    pub read_format: ReadFormat,
    pub user_registers: u64,
    pub interrupt_registers: u64,
    pub sample_id_all: bool,
}

impl Sample {
    pub(crate) fn parse(body: &mut Cursor, layout: &Layout) -> Result<Self> {
        let mut sample = Self::default();
        for field in RECORD_ORDER.into_iter().filter(|&field| layout.fields.contains(field)) {
            sample.parse_field(field, body, layout)?;
        }
        Ok(sample)
    }

    fn parse_field(&mut self, field: Fields, body: &mut Cursor, layout: &Layout) -> Result<()> {
        match field {
            Fields::IDENTIFIER => self.identifier = body.u64()?,
            Fields::IP => self.ip = body.u64()?,
            Fields::TID => (self.pid, self.tid) = (body.u32()?, body.u32()?),
            Fields::TIME => self.time = body.u64()?,
            Fields::ADDR => self.addr = body.u64()?,
            Fields::ID => self.id = body.u64()?,
            Fields::STREAM_ID => self.stream_id = body.u64()?,
            Fields::CPU => {
                self.cpu = body.u32()?;
                ensure!(body.u32()? == 0, "the reserved word after its CPU is not zero");
            }
            Fields::PERIOD => self.period = body.u64()?,
            Fields::READ => self.read = read_values(body, layout.read_format)?,
            Fields::CALLCHAIN => self.callchain = counted(body, 1)?,
            Fields::RAW => {
                let len = body.u32()?;
                self.raw = body.bytes(len.into())?.into();
            }
            Fields::BRANCH_STACK => self.branches = counted(body, 3)?,
            Fields::REGS_USER => self.user_registers = registers(body, layout.user_registers)?,
            Fields::STACK_USER => self.user_stack = user_stack(body)?,
            Fields::WEIGHT | Fields::WEIGHT_STRUCT => self.weight = body.u64()?,
            Fields::DATA_SRC => self.data_src = body.u64()?,
            Fields::TRANSACTION => self.transaction = body.u64()?,
            Fields::REGS_INTR => {
                self.interrupt_registers = registers(body, layout.interrupt_registers)?;
            }
            Fields::PHYS_ADDR => self.phys_addr = body.u64()?,
            Fields::CGROUP => self.cgroup = body.u64()?,
            Fields::DATA_PAGE_SIZE => self.data_page_size = body.u64()?,
            Fields::CODE_PAGE_SIZE => self.code_page_size = body.u64()?,
            _ => unreachable!("{field:?} is not in RECORD_ORDER"),
        }
        Ok(())
    }

    /// The user-space part of the callchain, innermost first.
    pub fn user_frames(&self) -> &[u64] {
        let marker = self.callchain.iter().position(|&entry| entry == sys::PERF_CONTEXT_USER);
        marker.map_or(&[], |index| &self.callchain[index + 1..])
    }
}

const RECORD_ORDER: [Fields; 24] = [
    Fields::IDENTIFIER,
    Fields::IP,
    Fields::TID,
    Fields::TIME,
    Fields::ADDR,
    Fields::ID,
    Fields::STREAM_ID,
    Fields::CPU,
    Fields::PERIOD,
    Fields::READ,
    Fields::CALLCHAIN,
    Fields::RAW,
    Fields::BRANCH_STACK,
    Fields::REGS_USER,
    Fields::STACK_USER,
    Fields::WEIGHT,
    Fields::WEIGHT_STRUCT,
    Fields::DATA_SRC,
    Fields::TRANSACTION,
    Fields::REGS_INTR,
    Fields::PHYS_ADDR,
    Fields::CGROUP,
    Fields::DATA_PAGE_SIZE,
    Fields::CODE_PAGE_SIZE,
];

impl Layout {
    pub fn of(attr: &sys::perf_event_attr) -> Self {
        Self {
            fields: Fields::from_bits_retain(attr.sample_type),
            read_format: ReadFormat::from_bits_retain(attr.read_format),
            user_registers: attr.sample_regs_user.count_ones().into(),
            interrupt_registers: attr.sample_regs_intr.count_ones().into(),
            sample_id_all: attr.sample_id_all() != 0,
        }
    }

    /// The length of the trailer that identifies records other than samples.
    pub fn sample_id_words(&self) -> u64 {
        let ids = Fields::ID | Fields::STREAM_ID | Fields::IDENTIFIER;
        let trailer = self.fields & (ids | Fields::TID | Fields::TIME | Fields::CPU);
        if self.sample_id_all { trailer.bits().count_ones().into() } else { 0 }
    }
}

/// A count, then that many entries of `width` words.
fn counted(body: &mut Cursor, width: u64) -> Result<Vec<u64>> {
    let count = body.u64()?;
    body.words(count.saturating_mul(width))
}

fn read_values(body: &mut Cursor, format: ReadFormat) -> Result<Vec<u64>> {
    let present = |parts: ReadFormat| u64::from((format & parts).bits().count_ones());
    let times = present(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
    let per_event = 1 + present(ReadFormat::ID | ReadFormat::LOST);
    if !format.contains(ReadFormat::GROUP) {
        return body.words(times + per_event);
    }
    let events = body.u64()?;
    Ok([vec![events], body.words(times)?, body.words(events.saturating_mul(per_event))?].concat())
}

fn registers(body: &mut Cursor, count: u64) -> Result<Vec<u64>> {
    let absent = body.u64()? == u64::from(sys::PERF_SAMPLE_REGS_ABI_NONE);
    body.words(if absent { 0 } else { count })
}

fn user_stack(body: &mut Cursor) -> Result<Vec<u8>> {
    let room = body.u64()?;
    if room == 0 {
        return Ok(Vec::new());
    }
    let (bytes, used) = (body.bytes(room)?, body.u64()?);
    ensure!(used <= room, "its stack dump uses {used} of {room} bytes");
    Ok(bytes[..used as usize].into())
}
