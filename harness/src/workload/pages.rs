//! Memory whose first touch is exactly one page fault a page.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use rustix::mm::{Advice, MapFlags, madvise};

use super::code::{perfsieve_load, perfsieve_store};
use crate::guest::require_guest;
use crate::mapping::Mapping;

pub const PAGE_SIZE: usize = 4096;
pub const HUGE_PAGE_SIZE: usize = 2 << 20;

#[derive(Debug)]
pub struct FreshPages {
    memory: Mapping,
    page_size: usize,
}

impl FreshPages {
    pub fn map(count: usize) -> Result<Self> {
        let memory = Mapping::anonymous(count * PAGE_SIZE, MapFlags::PRIVATE)
            .with_context(|| format!("cannot map {count} pages"))?;
        Ok(Self::of_small_pages(memory))
    }

    /// Maps the pages below everything else in the process, so only one such value can exist at
    /// a time. The kernel's search for a fault's mapping then takes the same steps whatever else
    /// is mapped.
    pub fn map_lowest(count: usize) -> Result<Self> {
        const ADDRESS: usize = 1 << 20;
        let memory = Mapping::anonymous_at(ADDRESS, count * PAGE_SIZE)
            .with_context(|| format!("cannot map {count} pages at {ADDRESS:#x}"))?;
        Ok(Self::of_small_pages(memory))
    }

    fn of_small_pages(memory: Mapping) -> Self {
        // SAFETY: the advice changes no contents. A kernel without transparent huge pages
        // refuses it, and does not need it.
        let _ = unsafe { madvise(memory.at(0), memory.len(), Advice::LinuxNoHugepage) };
        Self { memory, page_size: PAGE_SIZE }
    }

    pub fn map_huge(count: usize) -> Result<Self> {
        require_guest()?;
        fs::write("/proc/sys/vm/nr_overcommit_hugepages", count.to_string())?;
        let flags = MapFlags::PRIVATE | MapFlags::HUGETLB;
        let memory = Mapping::anonymous(count * HUGE_PAGE_SIZE, flags)
            .with_context(|| format!("cannot map {count} huge pages"))?;
        Ok(Self { memory, page_size: HUGE_PAGE_SIZE })
    }

    /// The index of every page.
    pub fn all(&self) -> Range<usize> {
        0..self.memory.len() / self.page_size
    }

    /// Where `page` starts, which is also where it is touched.
    pub fn address(&self, page: usize) -> u64 {
        (self.memory.at::<u8>(0).addr() + page * self.page_size) as u64
    }

    pub fn addresses(&self, pages: impl IntoIterator<Item = usize>) -> Vec<u64> {
        pages.into_iter().map(|page| self.address(page)).collect()
    }

    /// All addresses in `pages`.
    pub fn span(&self, pages: Range<usize>) -> Range<u64> {
        self.address(pages.start)..self.address(pages.end)
    }

    pub fn span_all(&self) -> Range<u64> {
        self.span(self.all())
    }

    pub fn touch_all(&self) {
        self.touch(self.all());
    }

    /// Writes the first byte of each page, in order.
    pub fn touch(&self, pages: Range<usize>) {
        self.touch_at_depth(pages, 1);
    }

    /// Touches with exactly `frames` user frames in the callchain.
    pub fn touch_at_depth(&self, pages: Range<usize>, frames: usize) {
        assert!(frames > 0, "the touching instruction is itself a frame");
        for page in pages {
            // SAFETY: the byte is inside the mapping, to which no reference exists.
            unsafe { perfsieve_store(self.memory.at(page * self.page_size), frames) };
        }
    }

    /// Like [`FreshPages::touch_at_depth`], but reads. The kernel then maps its shared zero page,
    /// and allocates none.
    pub fn read_at_depth(&self, pages: Range<usize>, frames: usize) {
        assert!(frames > 0, "the reading instruction is itself a frame");
        for page in pages {
            // SAFETY: the byte is inside the mapping.
            unsafe { perfsieve_load(self.memory.at(page * self.page_size), frames) };
        }
    }

    /// Makes every page fault again.
    pub fn discard(&self) -> Result<()> {
        // SAFETY: nothing relies on the contents.
        Ok(unsafe { madvise(self.memory.at(0), self.memory.len(), Advice::LinuxDontNeed) }?)
    }

    /// Where a touched page is in physical memory, by `/proc/self/pagemap`.
    pub fn physical_address(&self, page: usize) -> Result<u64> {
        const PRESENT: u64 = 1 << 63;
        const FRAME_NUMBER: u64 = (1 << 55) - 1;
        let mut entry = [0; 8];
        let offset = self.address(page) / PAGE_SIZE as u64 * 8;
        File::open("/proc/self/pagemap")?.read_exact_at(&mut entry, offset)?;
        let entry = u64::from_ne_bytes(entry);
        ensure!(entry & PRESENT != 0, "page {page} has not been touched");
        Ok((entry & FRAME_NUMBER) * PAGE_SIZE as u64)
    }
}
