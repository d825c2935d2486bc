//! Runs tests on several guests at once, and records the results in the order that one guest gives.

use std::iter::zip;
use std::sync::mpsc;
use std::thread::{self, ScopedJoinHandle};

use anyhow::Result;

use super::history::History;
use super::ledger::Ledger;
use super::stint::Stint;
use crate::machine::Emulation;
use crate::run_folder::RunFolder;
use crate::suite::Style;

/// How many tests a guest may be ahead of the report. It bounds the output that waits in memory.
const LEAD: usize = 500;

/// Each guest runs its tests in two batches, one after the other.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Batch {
    /// Those that need CPUs in parallel, where the others do without.
    Races,
    Rest,
}

pub(super) fn run(
    stints: &[Stint<'_>],
    (count, history): (usize, &History),
    folder: &RunFolder,
    ledger: &mut Ledger<'_, '_>,
    announce: impl Fn(&Stint<'_>),
) -> Result<()> {
    let places = Vec::from_iter(zip(owners(stints, count, history), batches(stints, count)));
    let folders = (1..=count).map(|number| folder.subfolder(&format!("guest-{number}")));
    let folders = folders.collect::<Result<Vec<_>>>()?;
    let shares_of = |guest: usize, batch: Batch| {
        let mut is_own = places.iter().map(|&place| place == (guest, batch));
        let mut shares =
            Vec::from_iter(stints.iter().map(|it| it.share(&mut is_own, &folders[guest])));
        shares.retain(|share| !share.queue.is_empty());
        for share in &mut shares {
            if batch == Batch::Rest && share.machine.would_crowd(count) {
                share.machine.emulate(Emulation::Serial);
            }
            announce(share);
        }
        shares
    };
    let (expectations, outputs) = (ledger.expectations, ledger.outputs);
    thread::scope(|scope| {
        let (mut receivers, mut guests) = (Vec::new(), Vec::new());
        for guest in 0..count {
            let [races, rest] = [Batch::Races, Batch::Rest].map(|batch| shares_of(guest, batch));
            // The report may be waiting for the second batch, so the first must never wait for it.
            let room = races.iter().map(|share| share.queue.len()).sum();
            let [first, second] = [room, LEAD].map(mpsc::sync_channel);
            receivers.push([first.1, second.1]);
            let run = move |(shares, sender): (Vec<Stint<'_>>, _)| {
                let mut branch = Ledger::branch(expectations, outputs, sender);
                shares.into_iter().try_for_each(|share| share.run(&mut branch)).map(|()| branch.run)
            };
            let batches = [(races, first.0), (rest, second.0)];
            guests.push(scope.spawn(move || batches.into_iter().map(run).collect()));
        }
        let books = |guest: ScopedJoinHandle<'_, Result<Vec<_>>>| guest.join().expect("no panic");
        // If this returns early, the guests stop as soon as they find that nobody listens.
        for &(owner, batch) in &places {
            let Ok(entry) = receivers[owner][batch as usize].recv() else {
                return books(guests.swap_remove(owner)).map(drop);
            };
            ledger.enter(entry)?;
        }
        for guest in guests {
            books(guest)?.into_iter().for_each(|branch| ledger.absorb(branch));
        }
        Ok(())
    })
}

/// The batch for each turn of each stint.
fn batches<'a>(stints: &'a [Stint<'_>], count: usize) -> impl Iterator<Item = Batch> + 'a {
    stints.iter().flat_map(move |stint| {
        let is_crowded = stint.machine.would_crowd(count);
        stint.queue.iter().map(move |(test, _)| match stint.style {
            Style::Processes(suite) if is_crowded && suite.is_a_race(test) => Batch::Races,
            _ => Batch::Rest,
        })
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
