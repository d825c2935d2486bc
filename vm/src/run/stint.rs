//! Tests that one machine runs, booting again whenever a test has left the kernel in doubt.

use anyhow::Result;

use super::ledger::{Ledger, Turn};
use super::{boots, processes};
use crate::machine::Machine;
use crate::run_folder::RunFolder;
use crate::suite::Style;

pub(super) struct Stint<'a> {
    pub machine: Machine<'a>,
    pub style: Style<'a>,
    pub queue: Vec<Turn<'a>>,
}

impl<'a> Stint<'a> {
    pub fn run(mut self, ledger: &mut Ledger<'_, '_>) -> Result<()> {
        let (machine, mut rest) = (&mut self.machine, &self.queue[..]);
        while !rest.is_empty() {
            let done = match self.style {
                Style::Processes(suite) => processes::boot_and_run(machine, suite, rest, ledger)?,
                Style::Boots(suite) => boots::boot_and_read(machine, suite, rest, ledger)?,
            };
            if done == 0 {
                ledger.give_up(rest)?;
                break;
            }
            rest = &rest[done..];
        }
        ledger.note_accelerator(&machine.accelerator.to_string());
        ledger.run.version = machine.version.take().or(ledger.run.version.take());
        Ok(())
    }

    /// For another machine, which leaves its logs in `folder`. It takes one of `is_own` for each turn.
    pub fn share(&self, is_own: impl Iterator<Item = bool>, folder: &'a RunFolder) -> Stint<'a> {
        let own =
            self.queue.iter().zip(is_own).filter_map(|(turn, is_own)| is_own.then_some(*turn));
        Stint { machine: self.machine.twin(folder), style: self.style, queue: own.collect() }
    }

    /// How the tests run and how long they may take, for the user.
    pub fn terms(&self) -> String {
        let machine = &self.machine;
        let limit = match self.style {
            Style::Processes(suite) => {
                let limits =
                    self.queue.iter().map(|(it, _)| processes::deadline(machine, suite, it));
                limits.min().unwrap_or_else(|| machine.test_deadline())
            }
            Style::Boots(_) => machine.long_deadline(),
        };
        format!("with {}; a test may take {} s", machine.accelerator, limit.as_secs_f64())
    }
}
