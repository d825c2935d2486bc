//! Splits the bytes of a ring into records. No I/O.

use std::ops::{Deref, Range};

use anyhow::{Context, Result, bail, ensure};

use crate::sample::Layout;
use crate::{Sample, sys};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Record {
    Sample(Box<Sample>),
    /// The ring had no room for `count` records of the event `id`.
    Lost {
        id: u64,
        count: u64,
    },
    Throttle,
    /// Any other `PERF_RECORD_*`.
    Other(u32),
}

/// Fails unless every record's contents are exactly as long as its header says.
pub(crate) fn parse_records(bytes: &[u8], layout: &Layout) -> Result<Vec<Record>> {
    let mut ring = Cursor(bytes);
    let mut records = Vec::new();
    while !ring.0.is_empty() {
        let record = parse_record(&mut ring, layout);
        records.push(record.with_context(|| format!("record {} is corrupt", records.len()))?);
    }
    Ok(records)
}

fn parse_record(ring: &mut Cursor, layout: &Layout) -> Result<Record> {
    const HEADER: u64 = size_of::<sys::perf_event_header>() as u64;
    let kind = ring.u32()?;
    let _misc = ring.array::<2>()?;
    let size = u64::from(u16::from_ne_bytes(ring.array()?));
    ensure!(size >= HEADER && size.is_multiple_of(8), "its header gives a size of {size}");
    let mut body = Cursor(ring.bytes(size - HEADER)?);
    let record = match kind {
        sys::PERF_RECORD_SAMPLE => Record::Sample(Box::new(Sample::parse(&mut body, layout)?)),
        sys::PERF_RECORD_LOST => {
            let lost = Record::Lost { id: body.u64()?, count: body.u64()? };
            body.words(layout.sample_id_words())?;
            lost
        }
        sys::PERF_RECORD_THROTTLE | sys::PERF_RECORD_UNTHROTTLE => {
            // The time, the id and the stream id.
            body.words(3 + layout.sample_id_words())?;
            if kind == sys::PERF_RECORD_THROTTLE { Record::Throttle } else { Record::Other(kind) }
        }
        _ => return Ok(Record::Other(kind)),
    };
    ensure!(body.0.is_empty(), "{} of its {size} bytes belong to no field", body.0.len());
    Ok(record)
}

/// Bytes that have not been parsed yet.
pub(crate) struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    pub fn bytes(&mut self, len: u64) -> Result<&'a [u8]> {
        let left = self.0.len();
        let taken = self.0.split_off(..usize::try_from(len)?);
        taken.with_context(|| format!("it needs {len} more bytes, but {left} are left"))
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_ne_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_ne_bytes)
    }

    pub fn words(&mut self, count: u64) -> Result<Vec<u64>> {
        let bytes = self.bytes(count.saturating_mul(8))?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.bytes(N as u64)?.try_into()?)
    }
}

/// Samples in the order in which they were written, with none lost.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Samples(Vec<Sample>);

impl Samples {
    pub fn from_records(records: Vec<Record>) -> Result<Self> {
        let mut samples = Vec::new();
        for record in records {
            match record {
                Record::Sample(sample) => samples.push(*sample),
                Record::Lost { count, .. } => bail!("the ring lost {count} records"),
                Record::Throttle | Record::Other(_) => {}
            }
        }
        Ok(Self(samples))
    }

    pub fn addresses(&self) -> Vec<u64> {
        self.each(|sample| sample.addr)
    }

    /// One value from each sample.
    pub fn each<T>(&self, value: impl Fn(&Sample) -> T) -> Vec<T> {
        self.iter().map(value).collect()
    }

    /// Leaves out the faults that the test's own code and stack cause.
    pub fn within(mut self, addresses: Range<u64>) -> Self {
        self.0.retain(|sample| addresses.contains(&sample.addr));
        self
    }
}

impl Deref for Samples {
    type Target = [Sample];

    fn deref(&self) -> &[Sample] {
        &self.0
    }
}

#[cfg(test)]
mod tests;
