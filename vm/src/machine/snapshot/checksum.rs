//! Checksums of a snapshot's files. QEMU itself would load memory with wrong bytes in it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use flate2::Crc;
use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;

use crate::machine::saved_memory::PAGE_SIZE;

pub(super) type Checksum = u32;

const CHUNK: usize = 64 * PAGE_SIZE;

/// Reads no hole, and does not depend on which of the empty pages are holes.
pub(super) fn of_sparse(file: &File) -> io::Result<Checksum> {
    let (mut crc, mut buffer, mut end) = (Crc::new(), vec![0; CHUNK], 0);
    crc.update(&file.metadata()?.len().to_le_bytes());
    loop {
        let start = match seek(file, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return Ok(crc.sum()),
            data => data? / PAGE_SIZE as u64 * PAGE_SIZE as u64,
        };
        let hole = seek(file, SeekFrom::Hole(start + PAGE_SIZE as u64 - 1))?;
        end = hole.next_multiple_of(PAGE_SIZE as u64);
        for offset in (start..end).step_by(buffer.len()) {
            let length = buffer.len().min((end - offset) as usize);
            file.read_exact_at(&mut buffer[..length], offset)?;
            let pages = buffer[..length].chunks(PAGE_SIZE).zip((offset..).step_by(PAGE_SIZE));
            for (page, offset) in pages.filter(|(page, _)| **page != [0; PAGE_SIZE]) {
                crc.update(&offset.to_le_bytes());
                crc.update(page);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checksum(length: u64, bytes: &[(u64, u8)]) -> Checksum {
        let file = tempfile::tempfile().unwrap();
        file.set_len(length).unwrap();
        bytes.iter().for_each(|&(offset, byte)| file.write_all_at(&[byte], offset).unwrap());
        of_sparse(&file).unwrap()
    }

    #[test]
    fn the_checksum_follows_the_content_and_not_the_holes() {
        let (length, last) = (1 << 20, (1 << 20) - 1);
        let usual = checksum(length, &[(5000, 1), (last, 2)]);
        assert_eq!(checksum(length, &[(5000, 1), (20_000, 0), (last, 2)]), usual);
        for (length, bytes) in [
            (length, &[(5000, 1), (last, 3)][..]),
            (length, &[(5000, 1), (20_000, 1), (last, 2)]),
            (length, &[(5000 + 4096, 1), (last, 2)]),
            (2 * length, &[(5000, 1), (last, 2)]),
        ] {
            assert_ne!(checksum(length, bytes), usual, "{length} bytes with {bytes:?}");
        }
    }
}
