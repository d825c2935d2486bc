//! Which kernel function or BPF program a sample was in.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};
use perfsieve_harness::Sample;

/// An address has several names where a function begins a section.
pub struct Symbols(BTreeMap<u64, Vec<String>>);

impl Symbols {
    /// Knows the programs that are loaded now.
    pub fn load() -> Result<Self> {
        let symbol = |line: &str| {
            let mut words = line.split_whitespace();
            let address = u64::from_str_radix(words.next()?, 16).ok()?;
            Some((address, words.nth(1)?.to_owned()))
        };
        let mut symbols = BTreeMap::<_, Vec<_>>::new();
        for line in fs::read_to_string("/proc/kallsyms")?.lines() {
            let (address, name) =
                symbol(line).context("/proc/kallsyms has a line without a symbol")?;
            symbols.entry(address).or_default().push(name);
        }
        Ok(Self(symbols))
    }

    /// How many of `samples` interrupted the function or program `name` itself.
    pub fn count_in(&self, name: &str, samples: &[Sample]) -> usize {
        let program = format!("_{name}");
        let is_it = |symbol: &String| {
            symbol == name || symbol.starts_with("bpf_prog_") && symbol.ends_with(&program)
        };
        let symbols = samples.iter().filter_map(|sample| self.0.range(..=sample.ip).next_back());
        symbols.filter(|(_, names)| names.iter().any(is_it)).count()
    }
}
