//! The reader's side of a perf ring buffer.

use std::mem::offset_of;
use std::os::fd::AsFd;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};

use crate::mapping::Mapping;
use crate::record::parse_records;
use crate::sample::Layout;
use crate::sys::perf_event_mmap_page;
use crate::{PAGE_SIZE, Record};

/// A control page, then the data area.
#[derive(Debug)]
pub(crate) struct Ring {
    memory: Mapping,
    layout: Layout,
}

impl Ring {
    pub fn map(event: impl AsFd, data_pages: usize, layout: Layout) -> Result<Self> {
        let memory = Mapping::shared(event, (1 + data_pages) * PAGE_SIZE);
        Ok(Self { memory: memory.context("cannot map the event's ring")?, layout })
    }

    /// Takes every record that has been written, and gives the space back to the kernel.
    pub fn drain(&mut self) -> Result<Vec<Record>> {
        let head = self.control(offset_of!(perf_event_mmap_page, data_head));
        let tail = self.control(offset_of!(perf_event_mmap_page, data_tail));
        let (start, end) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        let mut bytes = Vec::new();
        for (offset, len) in unread_pieces(start, end, self.memory.len() - PAGE_SIZE)? {
            // SAFETY: the piece is inside the data area, and the kernel leaves it alone until the
            // tail moves.
            bytes.extend(unsafe {
                slice::from_raw_parts(self.memory.at::<u8>(PAGE_SIZE + offset), len)
            });
        }
        tail.store(end, Ordering::Release);
        parse_records(&bytes, &self.layout)
    }

    fn control(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the word is aligned, lives as long as `self`, and is only accessed atomically.
        unsafe { AtomicU64::from_ptr(self.memory.at(offset)) }
    }
}

/// Offset and length of the unread bytes before and after the end of a data area of `size`.
fn unread_pieces(tail: u64, head: u64, size: usize) -> Result<[(usize, usize); 2]> {
    let unread = head.wrapping_sub(tail) as usize;
    ensure!(unread <= size, "head {head} and tail {tail} do not fit a ring of {size} bytes");
    let start = tail as usize % size;
    let first = unread.min(size - start);
    Ok([(start, first), (0, unread - first)])
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::unread_pieces;

    #[rstest]
    #[case::empty(72, 72, [(8, 0), (0, 0)])]
    #[case::straight(8, 40, [(8, 32), (0, 0)])]
    #[case::up_to_the_end(40, 64, [(40, 24), (0, 0)])]
    #[case::wrapped(120, 144, [(56, 8), (0, 16)])]
    #[case::full(16, 80, [(16, 48), (0, 16)])]
    #[case::counter_overflow(u64::MAX - 7, 8, [(56, 8), (0, 8)])]
    fn finds_unread_bytes(#[case] tail: u64, #[case] head: u64, #[case] at: [(usize, usize); 2]) {
        assert_eq!(unread_pieces(tail, head, 64).unwrap(), at);
    }

    #[rstest]
    #[case::overrun(0, 72)]
    #[case::head_behind_tail(16, 8)]
    fn refuses_impossible_positions(#[case] tail: u64, #[case] head: u64) {
        assert!(unread_pieces(tail, head, 64).is_err());
    }
}
