//! Runs one queue of tests on several guests at once, and records the results in the queue's order.

use std::sync::mpsc;
use std::thread;

use anyhow::Result;

use super::ledger::{Ledger, Turn};
use crate::machine::Machine;
use crate::run_folder::RunFolder;

/// How many tests a guest may be ahead of the report. It bounds the output that waits in memory.
const LEAD: usize = 500;

/// `owners` has the guest for each of `queue`, counting from 0. `work` must record each of its turns.
pub(super) fn run(
    machine: &mut Machine<'_>,
    folder: &RunFolder,
    (queue, owners): (&[Turn<'_>], &[usize]),
    ledger: &mut Ledger<'_, '_>,
    work: &(dyn Fn(&mut Machine<'_>, &[Turn<'_>], &mut Ledger<'_, '_>) -> Result<()> + Sync),
) -> Result<()> {
    let count = owners.iter().max().map_or(0, |last| last + 1);
    let folders = (1..=count).map(|number| folder.subfolder(&format!("guest-{number}")));
    let folders = folders.collect::<Result<Vec<_>>>()?;
    let (expectations, outputs) = (ledger.expectations, ledger.outputs);
    let ends = thread::scope(|scope| {
        let (mut receivers, mut guests) = (Vec::new(), Vec::new());
        for (guest, folder) in folders.iter().enumerate() {
            let own = queue.iter().zip(owners).filter(|(_, owner)| **owner == guest);
            let turns = Vec::from_iter(own.map(|(turn, _)| *turn));
            let (mut machine, (sender, receiver)) =
                (machine.twin(folder), mpsc::sync_channel(LEAD));
            receivers.push(receiver);
            guests.push(scope.spawn(move || {
                let mut branch = Ledger::branch(expectations, outputs, sender);
                work(&mut machine, &turns, &mut branch).map(|()| (branch.run, machine.version))
            }));
        }
        // A guest that stops short has an error to give. The others stop once nobody listens.
        let mut entries = owners.iter().map(|&owner| receivers[owner].recv().map_err(|_| owner));
        let mut silent = 0;
        let entered = entries.try_for_each(|entry| match entry {
            Ok(entry) => ledger.enter(entry).map_err(Some),
            Err(owner) => {
                silent = owner;
                Err(None)
            }
        });
        drop(receivers);
        let mut ends = Vec::from_iter(guests.into_iter().map(|it| it.join().expect("no panic")));
        ends.rotate_left(silent);
        match entered {
            Err(Some(error)) => Err(error),
            _ => ends.into_iter().collect::<Result<Vec<_>>>(),
        }
    })?;
    for (run, version) in ends {
        ledger.absorb(run);
        machine.version = machine.version.take().or(version);
    }
    Ok(())
}
