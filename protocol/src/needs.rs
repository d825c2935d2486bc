//! What the harness's tests ask of the runner.
//!
//! The harness's `needs!` macro writes each [`Declaration`], as JSON, into the section [`SECTION`]
//! of the test program. The runner reads them from there, so it knows no test by name.

use serde::Deserialize;

pub const SECTION: &str = "perfsieve_needs";

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Declaration {
    /// The Rust path of a test or of a module of tests, starting with the crate's name.
    pub path: String,
    pub need: Need,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum Need {
    /// `busybox` on the `PATH`.
    Busybox,
    /// `perf` on the `PATH`, built with the series.
    Perf,
    /// Linux 6.12's perf, as `perf-upstream`.
    UpstreamPerf,
    /// Linux 6.12's `record_bpf_filter.sh`.
    UpstreamFilterTest,
    /// The tree's `test_progs`, with the series' selftests in it.
    TestProgs,
    /// The test is there to have two CPUs run at once, so they must not take turns.
    ParallelCpus,
    /// The test's tolerances are those of an emulated cycle counter that misses no overflow.
    ExactCycles,
}

impl Declaration {
    /// Reads the content of [`SECTION`].
    pub fn parse_all(section: &[u8]) -> serde_json::Result<Vec<Declaration>> {
        // The linker may pad between two declarations.
        let pieces = section.split(|&byte| byte == 0);
        pieces.flat_map(|piece| serde_json::Deserializer::from_slice(piece).into_iter()).collect()
    }

    /// Whether it is about the test that libtest lists as `test`.
    pub fn covers(&self, test: &str) -> bool {
        let Some((_crate, path)) = self.path.split_once("::") else { return true };
        test.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_covers_its_module_and_no_namesake() {
        let section = b"{\"path\":\"suite::a\",\"need\":\"Perf\"}\0\0{\"path\":\"suite\",\"need\":\"Busybox\"}";
        let [module, all] = &Declaration::parse_all(section).unwrap()[..] else { panic!() };

        let tests = ["a", "a::b::case_1", "ab::c", "b::a"];
        assert_eq!(tests.map(|test| module.covers(test)), [true, true, false, false]);
        assert_eq!(tests.map(|test| all.covers(test)), [true; 4]);
    }
}
