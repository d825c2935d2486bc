//! Runs tests on several guests at once, and records the results in the order that one guest gives.

use std::sync::mpsc;
use std::thread;

use anyhow::Result;

use super::history::History;
use super::ledger::Ledger;
use super::stint::Stint;
use crate::run_folder::RunFolder;
use crate::suite::Style;

/// How many tests a guest may be ahead of the report. It bounds the output that waits in memory.
const LEAD: usize = 500;

pub(super) fn run(
    stints: &[Stint<'_>],
    (count, history): (usize, &History),
    folder: &RunFolder,
    ledger: &mut Ledger<'_, '_>,
) -> Result<()> {
    let owners = owners(stints, count, history);
    let folders = (1..=count).map(|number| folder.subfolder(&format!("guest-{number}")));
    let folders = folders.collect::<Result<Vec<_>>>()?;
    let (expectations, outputs) = (ledger.expectations, ledger.outputs);
    thread::scope(|scope| {
        let (mut receivers, mut guests) = (Vec::new(), Vec::new());
        for (guest, folder) in folders.iter().enumerate() {
            let mut is_own = owners.iter().map(|&owner| owner == guest);
            let shares = Vec::from_iter(stints.iter().map(|it| it.share(&mut is_own, folder)));
            let (sender, receiver) = mpsc::sync_channel(LEAD);
            receivers.push(receiver);
            guests.push(scope.spawn(move || {
                let mut branch = Ledger::branch(expectations, outputs, sender);
                shares.into_iter().try_for_each(|share| share.run(&mut branch)).map(|()| branch.run)
            }));
        }
        // If this returns early, the guests stop as soon as they find that nobody listens.
        for &owner in &owners {
            let Ok(entry) = receivers[owner].recv() else {
                return guests.swap_remove(owner).join().expect("no panic").map(drop);
            };
            ledger.enter(entry)?;
        }
        guests
            .into_iter()
            .try_for_each(|it| it.join().expect("no panic").map(|it| ledger.absorb(it)))
    })
}

/// The guest for each turn of each stint, counting from 0.
fn owners(stints: &[Stint<'_>], count: usize, history: &History) -> Vec<usize> {
    let tests = Vec::from_iter(stints.iter().flat_map(|it| &it.queue).map(|(test, _)| *test));
    let (mut owners, mut start) = (history.spread(&tests, count), 0);
    for stint in stints {
        // One boot runs many of these.
        if matches!(stint.style, Style::Boots(_)) {
            let first = owners[start];
            owners[start..][..stint.queue.len()].fill(first);
        }
        start += stint.queue.len();
    }
    owners
}
