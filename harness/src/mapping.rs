//! Owned memory mappings.

use std::os::fd::AsFd;
use std::ptr;

use rustix::io::Result;
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// Readable and writable pages, unmapped on drop.
#[derive(Debug)]
pub(crate) struct Mapping {
    address: usize,
    len: usize,
}

impl Mapping {
    pub fn shared(file: impl AsFd, len: usize) -> Result<Self> {
        // SAFETY: the kernel chooses the address, so no memory is replaced.
        let start = unsafe { mmap(ptr::null_mut(), len, READ_WRITE, MapFlags::SHARED, file, 0) }?;
        Ok(Self { address: start.expose_provenance(), len })
    }

    pub fn anonymous(len: usize, flags: MapFlags) -> Result<Self> {
        assert!(!flags.contains(MapFlags::FIXED));
        // SAFETY: the kernel chooses the address, so no memory is replaced.
        let start = unsafe { mmap_anonymous(ptr::null_mut(), len, READ_WRITE, flags) }?;
        Ok(Self { address: start.expose_provenance(), len })
    }

    /// Fails if anything is mapped there.
    pub fn anonymous_at(address: usize, len: usize) -> Result<Self> {
        let (start, flags) = (ptr::without_provenance_mut(address), MapFlags::PRIVATE);
        // SAFETY: with this flag, no memory is replaced.
        let start =
            unsafe { mmap_anonymous(start, len, READ_WRITE, flags | MapFlags::FIXED_NOREPLACE) }?;
        Ok(Self { address: start.expose_provenance(), len })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Points to the `T` that starts `offset` bytes in. Panics unless it fits and is aligned.
    pub fn at<T>(&self, offset: usize) -> *mut T {
        assert!(offset + size_of::<T>() <= self.len, "offset {offset} is outside the mapping");
        assert!(offset.is_multiple_of(align_of::<T>()), "offset {offset} is misaligned");
        ptr::with_exposed_provenance_mut(self.address + offset)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the pages, and hands out only raw pointers to them.
        let _ = unsafe { munmap(self.at(0), self.len) };
    }
}
