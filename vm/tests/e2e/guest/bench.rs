//! `bench`'s counts of instructions.

use super::perfsieve;
use crate::toy::Outcome;

/// The row of `gate/closed`, which has its figure and that of its baseline.
fn closed_gate(other_targets: &[&str]) -> String {
    let mut bench = perfsieve();
    let table = Outcome::of(bench.args(["bench", "gate/closed"]).args(other_targets)).expect(0);
    table.stdout.lines().find(|row| row.starts_with("| gate/closed ")).unwrap().to_owned()
}

/// These run first, and leave the page allocator and the process's mappings in another state.
#[test]
#[ignore = "boots a guest"]
fn a_count_is_the_same_alone_and_after_other_cases() {
    assert_eq!(closed_gate(&[]), closed_gate(&["sample/keep", "record/comm-drop"]));
}
