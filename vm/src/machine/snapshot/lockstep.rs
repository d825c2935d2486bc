//! Snapshots of a guest in lockstep.
//!
//! A guest that goes on after it has been saved does not take quite the turns of one that is
//! restored. So every run starts from a snapshot, if need be from one that it has just taken. The
//! boot is the same for every seed, and with the same files it gives the same snapshot.

use std::time::Instant;

use anyhow::{Context, Result};
use perfsieve_protocol::Plan;

use super::store::{Record, Slot};
use super::stream;
use crate::console::kernel_log::AllowedSplat;
use crate::console::session::Stage;
use crate::guest::Inventory;
use crate::host::progress::note_once;
use crate::machine::guest::Boot;
use crate::machine::monitor::Monitor;
use crate::machine::{Guest, Machine};

impl Machine<'_> {
    pub(super) fn restore_in_lockstep(
        &self,
        slot: &Slot,
        inventory: Inventory,
        plan: &Plan,
        allowed: &[AllowedSplat],
    ) -> Result<(Guest, Stage)> {
        let no_update = || self.image.update(&inventory, &inventory);
        if !self.hardware.fresh_boot
            && let Some(snapshot) = slot.open()?
        {
            if let Some(restored) = self.restore(&snapshot, no_update(), plan, allowed)? {
                return Ok(restored);
            }
            slot.discard()?;
        }

        let (mut guest, socket) = self.boot_to_save(plan, allowed)?;
        // If QEMU cannot even start, the boot will say why.
        let (monitor, since) = (Monitor::open(socket), Instant::now());
        let console = match guest.boot_until_paused(self.boot_deadline())? {
            Boot::Paused { console } => console,
            // This guest had no debugger, whose stops would have been saved with it.
            Boot::Ended(_) if self.wants_a_debugger() => return self.boot_afresh(plan, allowed),
            Boot::Ended(stage) => return Ok((guest, stage)),
        };
        let (boot_time, mut monitor) = (since.elapsed(), monitor?);
        let draft = slot.draft(self.memory_to_map())?;
        monitor.await_event("STOP")?;
        let contents = stream::save(&mut monitor, &draft).context("cannot save the guest")?;
        // The restored guest shows the boot again.
        guest.forget_console()?;

        let record = Record { contents, console, inventory: inventory.clone(), boot_time };
        let snapshot = draft.open(record)?;
        if !self.hardware.fresh_boot
            && let Err(error) = slot.keep(&draft, &snapshot.record)
        {
            note_once(&format!("warning: cannot keep a snapshot of the guest: {error:#}"));
        }
        let restored = self.restore(&snapshot, no_update(), plan, allowed)?;
        restored.context("the snapshot was damaged as it was written")
    }
}
