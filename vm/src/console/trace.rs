//! The text side of decoding a stack trace: which addresses to look up, and where answers go.

use std::collections::HashMap;

const ARM64_PC: &str = "pc : ";

/// A place in the kernel's code, printed as `symbol+0xOFFSET/0xSIZE`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Location<'a> {
    symbol: &'a str,
    offset: u64,
    size: u64,
}

impl<'a> Location<'a> {
    /// The location on a line of a trace. The unwinder marks its guesses with "?"; they have none.
    pub fn find(line: &'a str) -> Option<Location<'a>> {
        let mut location = Location::as_printed(line)?;
        // All but the trapping instruction are return addresses, just past the call that matters.
        let is_exact = ["RIP: ", "WARNING: ", " (P)"].iter().any(|mark| line.contains(mark));
        if !is_exact && !line.starts_with(ARM64_PC) {
            location.offset = location.offset.saturating_sub(1);
        }
        Some(location)
    }

    /// One for each line. Before it had the mark `(P)`, arm64 only repeated its `pc` as a frame.
    pub fn find_all(trace: &'a str) -> impl Iterator<Item = Option<Location<'a>>> {
        let mut trapped = None;
        trace.lines().map(move |line| {
            let printed = Location::as_printed(line);
            if line.starts_with(ARM64_PC) {
                trapped = printed;
            }
            if printed == trapped { printed } else { Location::find(line) }
        })
    }

    fn as_printed(line: &'a str) -> Option<Location<'a>> {
        let (before, after) = line.split_once("+0x").filter(|_| !line.trim().starts_with("? "))?;
        let (offset, size) = after.split_whitespace().next()?.split_once("/0x")?;
        Some(Location {
            symbol: before.rsplit([' ', ':']).next()?,
            offset: u64::from_str_radix(offset, 16).ok()?,
            size: u64::from_str_radix(size, 16).ok()?,
        })
    }
}

/// The code symbols of a vmlinux, in address order.
pub struct Symbols(Vec<(u64, String)>);

impl Symbols {
    /// Parses the output of `nm --numeric-sort`.
    pub fn parse(listing: &str) -> Symbols {
        let parse_line = |line: &str| {
            let (address, rest) = line.split_once(' ')?;
            let name = rest.strip_prefix(['t', 'T', 'W'])?.trim_start();
            Some((u64::from_str_radix(address, 16).ok()?, name.to_owned()))
        };
        Symbols(listing.lines().filter_map(parse_line).collect())
    }

    pub fn start_of(&self, symbol: &str) -> Option<u64> {
        self.0.iter().find(|(_, name)| name == symbol).map(|(address, _)| *address)
    }

    /// Static functions may share a name; the distance to the next symbol tells them apart. It
    /// also keeps the vmlinux of another build from giving wrong lines for most functions.
    pub fn address(&self, location: Location<'_>) -> Option<u64> {
        let mut starts = self.0.iter().filter(|(_, name)| name == location.symbol);
        let (start, _) = starts.find(|(start, _)| {
            let next = self.0.get(self.0.partition_point(|(address, _)| address <= start));
            next.is_none_or(|(end, _)| end - start == location.size)
        })?;
        Some(start + location.offset)
    }
}

/// Parses the output of `addr2line -a -i`: for each address, its lines from the innermost outwards.
pub fn parse_source_lines(output: &str) -> HashMap<u64, Vec<&str>> {
    let mut lines = HashMap::<u64, Vec<&str>>::new();
    let mut address = 0;
    for line in output.lines() {
        match line.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
            Some(next) => address = next,
            None if line.starts_with("??") => {}
            None => lines.entry(address).or_default().extend(line.split(" (discriminator").next()),
        }
    }
    lines
}

/// Appends to each line of `trace` what `source_of` knows about its location.
pub fn annotate(trace: &str, source_of: impl Fn(Location<'_>) -> Option<String>) -> String {
    let annotate_line = |(line, location): (&str, Option<_>)| match location.and_then(&source_of) {
        Some(source) => format!("{line} ({source})\n"),
        None => format!("{line}\n"),
    };
    trace.lines().zip(Location::find_all(trace)).map(annotate_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_arm64_only_the_trapping_frame_is_exact() {
        let trace = "pc : f+0x8/0x10\nlr : g+0x8/0x10\n f+0x8/0x10\n g+0x8/0x10\n h+0x8/0x10 (P)\n";
        let offsets = Location::find_all(trace).flatten().map(|location| location.offset);
        assert_eq!(Vec::from_iter(offsets), [8, 7, 8, 7, 8]);
    }

    #[test]
    fn decodes_calls_and_traps_but_not_guesses() {
        let symbols =
            Symbols::parse("100 t twin\n110 T alias\n110 t twin\n130 T end\n140 D data\n");
        let lines =
            parse_source_lines("0x104\na.c:1\n0x113\nb.h:2 (discriminator 1)\nb.c:3\n0x5\n??:0\n");
        let trace = "RIP: 0010:twin+0x4/0x10\n twin+0x4/0x20\n ? twin+0x4/0x20\n twin+0x4/0x99\n";
        assert_eq!(
            annotate(trace, |location| Some(lines.get(&symbols.address(location)?)?.join(" "))),
            "RIP: 0010:twin+0x4/0x10 (a.c:1)\n twin+0x4/0x20 (b.h:2 b.c:3)\n ? twin+0x4/0x20\n twin+0x4/0x99\n"
        );
    }
}
