//! Takes the guest's memory out of QEMU's migration stream.
//!
//! What is left is a valid stream for a QEMU that has this memory already. From the first record
//! of a kind that is not known here, the stream stays as it is. That is safe, since QEMU lays the
//! pages that it reads over those that it has.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use crate::machine::saved_memory::{BlockName, PAGE_SIZE};

const MAGIC_AND_VERSION: [u8; 8] = *b"QEVM\0\0\0\x03";

const SECTION_START: u8 = 0x01;
const SECTION_PART: u8 = 0x02;
const SECTION_END: u8 = 0x03;
const SUBSECTION: u8 = 0x05;
const CONFIGURATION: u8 = 0x07;
const COMMAND: u8 = 0x08;
const FOOTER: u8 = 0x7e;

const RAM_VERSION: u32 = 4;

// Each record of a RAM section starts with a word: an offset, with these in its low bits.
const ZERO_PAGE: u64 = 0x02;
const LIST_OF_BLOCKS: u64 = 0x04;
const PAGE: u64 = 0x08;
const END_OF_SECTION: u64 = 0x10;
const SAME_BLOCK: u64 = 0x20;
const FLUSH: u64 = 0x200;
const FLAGS: u64 = PAGE_SIZE as u64 - 1;

/// Writes the block of `size` bytes to `memory`, which is empty, and the rest to `state`. If the
/// stream has no such block, all of it goes to `state`.
pub(super) fn split(
    stream: impl Read,
    size: u64,
    state: impl Write,
    memory: &File,
) -> io::Result<Option<BlockName>> {
    let mut input = Input { stream, state, record: Vec::new() };
    let mut name = None;
    if let Some(section) = input.start_of_ram()? {
        name = input.block_of_size(size)?;
        if let Some(name) = &name {
            memory.set_len(size)?;
            let places = vec![Place::Nowhere; (size / PAGE_SIZE as u64) as usize];
            let file = BufWriter::with_capacity(256 * PAGE_SIZE, memory);
            let mut block = Block { name, is_current: false, places, file, position: 0 };
            while input.take_pages(&mut block)? && input.enters_next_part(section)? {}
            block.file.flush()?;
        }
    }
    input.keep_record()?;
    io::copy(&mut input.stream, &mut input.state)?;
    Ok(name)
}

struct Input<R, W> {
    stream: R,
    state: W,
    /// Read, but neither kept nor dropped yet.
    record: Vec<u8>,
}

/// The guest's main memory.
struct Block<'a> {
    name: &'a BlockName,
    /// Whether the last page was one of its own.
    is_current: bool,
    places: Vec<Place>,
    file: BufWriter<&'a File>,
    position: u64,
}

/// Where a page has gone so far. QEMU sends it again if the guest has changed it since.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Nowhere,
    File,
    State,
}

impl<R: Read, W: Write> Input<R, W> {
    /// Gives the number of the first section, if that is for RAM with pages of the usual size.
    fn start_of_ram(&mut self) -> io::Result<Option<u32>> {
        if self.array()? != MAGIC_AND_VERSION || self.byte()? != CONFIGURATION {
            return Ok(None);
        }
        let machines_name = self.word()?;
        self.bytes(machines_name as usize)?;
        let mut kind = self.byte()?;
        if kind == SUBSECTION {
            if self.name()? != b"configuration/target-page-bits"
                || (self.word()?, self.word()?) != (1, PAGE_SIZE.ilog2())
            {
                return Ok(None);
            }
            kind = self.byte()?;
        }
        if kind != SECTION_START {
            return Ok(None);
        }
        let section = self.word()?;
        let is_ram = self.name()? == b"ram" && (self.word()?, self.word()?) == (0, RAM_VERSION);
        Ok(is_ram.then_some(section))
    }

    fn block_of_size(&mut self, wanted: u64) -> io::Result<Option<BlockName>> {
        let head = self.long_word()?;
        let (mut left, mut found) = (head & !FLAGS, None);
        while head & FLAGS == LIST_OF_BLOCKS && left > 0 {
            let name = BlockName::new(self.name()?);
            let size = self.long_word()?;
            found = found.or(name.filter(|_| size == wanted));
            left = left.saturating_sub(size);
        }
        Ok(found)
    }

    /// Says whether it has come to the section's end.
    fn take_pages(&mut self, block: &mut Block<'_>) -> io::Result<bool> {
        loop {
            self.keep_record()?;
            let head = self.long_word()?;
            let length = match head & FLAGS & !SAME_BLOCK {
                PAGE => PAGE_SIZE,
                ZERO_PAGE => 1,
                FLUSH => continue,
                other => return Ok(other == END_OF_SECTION),
            };
            let names_block = head & SAME_BLOCK == 0;
            if names_block {
                block.is_current = self.name()? == block.name.as_str().as_bytes();
            }
            let content = Some(self.bytes(length)?).filter(|_| length == PAGE_SIZE);
            if block.takes(head & !FLAGS, content, names_block)? {
                self.record.clear();
            }
        }
    }

    fn enters_next_part(&mut self, section: u32) -> io::Result<bool> {
        loop {
            match self.byte()? {
                FOOTER => _ = self.word()?,
                COMMAND => {
                    let [_, _, length @ ..] = self.array::<4>()?;
                    self.bytes(u16::from_be_bytes(length).into())?;
                }
                SECTION_PART | SECTION_END => return Ok(self.word()? == section),
                _ => return Ok(false),
            }
        }
    }

    fn keep_record(&mut self) -> io::Result<()> {
        self.state.write_all(&self.record).map(|()| self.record.clear())
    }

    fn bytes(&mut self, length: usize) -> io::Result<&[u8]> {
        let start = self.record.len();
        self.record.resize(start + length, 0);
        self.stream.read_exact(&mut self.record[start..])?;
        Ok(&self.record[start..])
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        Ok(self.bytes(N)?.try_into().expect("N bytes"))
    }

    fn byte(&mut self) -> io::Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    fn word(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn long_word(&mut self) -> io::Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    fn name(&mut self) -> io::Result<&[u8]> {
        let length = self.byte()?;
        self.bytes(length.into())
    }
}

impl Block<'_> {
    /// Says whether the page can be left out of the stream. Without `content`, it is all zeros.
    fn takes(&mut self, at: u64, content: Option<&[u8]>, names_block: bool) -> io::Result<bool> {
        let place = self.places.get_mut((at / PAGE_SIZE as u64) as usize);
        let Some(place) = place.filter(|_| self.is_current) else { return Ok(false) };
        // QEMU needs the name for the pages that follow. And it would lay this page over any later
        // one in the file.
        if names_block || *place == Place::State {
            *place = Place::State;
            return Ok(false);
        }
        if content.is_some() || *place == Place::File {
            *place = Place::File;
            if at != self.position {
                self.file.seek(SeekFrom::Start(at))?;
            }
            self.file.write_all(content.unwrap_or(&[0; PAGE_SIZE]))?;
            self.position = at + PAGE_SIZE as u64;
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use rstest::rstest;

    use super::*;

    const PAGES: usize = 4;
    const SIZE: u64 = (PAGES * PAGE_SIZE) as u64;
    const MAIN: Option<&str> = Some("pc.ram");
    const NEXT_PART: &[u8] = b"\0\0\0\0\0\0\0\x10\x7e\0\0\0\x02\x02\0\0\0\x02";
    const DEVICES: &[u8] = b"\0\0\0\0\0\0\0\x10\x7e\0\0\0\x02\x04\0\0\0\0\x05timer";

    fn named(name: &str) -> Vec<u8> {
        [&[name.len() as u8], name.as_bytes()].concat()
    }

    fn head(subsection: &[u8]) -> Vec<u8> {
        let block = |name, size: u64| [named(name), size.to_be_bytes().into()].concat();
        [
            &b"QEVM\0\0\0\x03\x07\0\0\0\x02pc"[..],
            subsection,
            b"\x01\0\0\0\x02\x03ram\0\0\0\0\0\0\0\x04",
            &((SIZE + 8192) | 0x04).to_be_bytes(),
            &block("pc.ram", SIZE),
            &block("pc.bios", 8192),
        ]
        .concat()
    }

    fn page_bits(bits: u8) -> Vec<u8> {
        [&[5], &named("configuration/target-page-bits")[..], &[0, 0, 0, 1, 0, 0, 0, bits]].concat()
    }

    fn page(block: Option<&str>, number: u64, fill: u8) -> Vec<u8> {
        let (flag, length) = if fill == 0 { (0x02, 1) } else { (0x08, 4096) };
        let head = number << 12 | flag | block.map_or(0x20, |_| 0);
        [head.to_be_bytes().into(), block.map(named).unwrap_or_default(), vec![fill; length]]
            .concat()
    }

    /// Also gives the byte that fills each page of the file.
    fn state_of(stream: &[u8]) -> (Vec<u8>, Option<[u8; PAGES]>) {
        let (mut state, memory) = (Vec::new(), tempfile::tempfile().unwrap());
        let name = split(stream, SIZE, &mut state, &memory).unwrap();
        let fill = |number: usize| {
            let mut page = [0; PAGE_SIZE];
            memory.read_exact_at(&mut page, (number * PAGE_SIZE) as u64).unwrap();
            assert_eq!(page, [page[0]; PAGE_SIZE]);
            page[0]
        };
        assert!(name.iter().all(|name| Some(name.as_str()) == MAIN));
        (state, name.map(|_| std::array::from_fn(fill)))
    }

    #[rstest]
    fn the_file_has_the_last_content_of_each_page_that_leaves_the_stream(
        #[values(Vec::new(), page_bits(12))] subsection: Vec<u8>,
    ) {
        let (stays, goes) = (|it: Vec<u8>| (it, true), |it: Vec<u8>| (it, false));
        let records = [
            stays(head(&subsection)),
            stays(0x200_u64.to_be_bytes().into()),
            stays(NEXT_PART.into()),
            stays(page(MAIN, 0, 10)),
            goes(page(None, 1, 11)),
            goes(page(None, 2, 12)),
            goes(page(None, 3, 0)),
            stays(page(Some("pc.bios"), 0, 20)),
            stays(page(None, 1, 21)),
            stays(b"\0\0\0\0\0\0\0\x10\x7e\0\0\0\x02\x08\0\x0b\0\0\x03\0\0\0\x02".into()),
            stays(page(MAIN, 0, 30)),
            goes(page(None, 3, 33)),
            goes(page(None, 1, 0)),
            stays(page(None, 0, 40)),
            stays(DEVICES.into()),
        ];
        let stream = Vec::from_iter(records.iter().flat_map(|(bytes, _)| bytes.clone()));
        let rest = records.into_iter().filter(|(_, stays)| *stays).flat_map(|(bytes, _)| bytes);
        assert_eq!(state_of(&stream), (rest.collect(), Some([0, 0, 12, 33])));
    }

    #[rstest]
    #[case::record(&0x40_u64.to_be_bytes())]
    #[case::section(b"\0\0\0\0\0\0\0\x10\x7e\0\0\0\x02\x02\0\0\0\x09")]
    fn all_that_follows_something_unknown_stays(#[case] unknown: &[u8]) {
        let start = [head(&[]), page(MAIN, 0, 10)].concat();
        let end = [unknown, &page(None, 1, 21), DEVICES].concat();
        let stream = [&start[..], &page(None, 1, 11), &end].concat();
        assert_eq!(state_of(&stream), ([start, end].concat(), Some([0, 11, 0, 0])));
    }

    #[test]
    fn a_stream_with_pages_of_another_size_stays_whole() {
        let stream = [head(&page_bits(10)), page(MAIN, 0, 10), page(None, 1, 11)].concat();
        assert_eq!(state_of(&stream), (stream, None));
    }
}
