//! Starts a guest from a snapshot of an earlier boot, or takes one for the next.
//!
//! Init pauses before it knows its jobs or has mounted a share, and is saved there. Only a boot in
//! which the kernel reported nothing is kept, so a faulty kernel boots, and is judged, each time.

mod checksum;
mod lockstep;
mod migration;
mod store;
mod stream;

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use perfsieve_protocol::Settling;
use perfsieve_protocol::handover::Handover;
use perfsieve_protocol::{Link, Plan};

use self::store::{Record, Slot, Snapshot};
use super::command_line::{arguments_for_init, arguments_for_snapshots};
use super::guest::Boot;
use super::monitor::Monitor;
use super::qemu::{self, Origin};
use super::{Backend, Clock, Guest, Machine, emulation};
use crate::console::kernel_log::AllowedSplat;
use crate::console::session::Stage;
use crate::guest::{Inventory, Update};
use crate::host::cache::Cache;
use crate::host::digest::{Digest, Key};
use crate::host::progress::note_once;

/// A guest with more files than this would crowd kernels out of the cache.
const LARGEST_IMAGE: u64 = 256 << 20;
/// Guests with few files have a snapshot of their own, so that they need not load another's many.
const SMALL_IMAGE: u64 = 12 << 20;
/// More than this takes longer over the port than a boot does.
const LARGEST_UPDATE: u64 = 32 << 20;
/// The default for a debug kernel. Whoever asks for more is likely to use it.
const LARGEST_MAPPED_MEMORY: u64 = 1 << 30;

/// For the console's log, which would otherwise pass an old boot off as this run's.
const RESTORED: &str = "[the boot above is that of a snapshot; --fresh-boot boots anew]\n";

impl Machine<'_> {
    /// A saved guest would remember an old disk, and QEMU cannot save every device that a user may
    /// add. Counted instructions would include the handover's.
    pub(super) fn takes_snapshots(&self) -> bool {
        let attachments = &self.image.attachments;
        let is_wanted = match self.link {
            Link::Virtio => {
                !self.hardware.fresh_boot
                    && !self.accelerator.is_exact()
                    && !self.wants_a_debugger()
            }
            Link::Lockstep => true,
            Link::Serial => false,
        };
        is_wanted
            && !self.boot_is_the_test
            && self.hardware.backend == Backend::Qemu
            && self.clock == Clock::Real
            && self.gdb_socket.is_none()
            && attachments.disks.is_empty()
            && attachments.qemu_arguments.is_empty()
            && self.image.footprint().unpacked <= LARGEST_IMAGE
    }

    pub(super) fn restore_or_boot(
        &self,
        plan: &Plan,
        allowed: &[AllowedSplat],
    ) -> Result<(Guest, Stage)> {
        let inventory = self.image.inventory()?;
        let slot = Slot { cache: Cache::open()?, key: self.snapshot_key(&inventory)? };
        if self.hardware.lockstep.is_some() {
            return self.restore_in_lockstep(&slot, inventory, plan, allowed);
        }
        if let Some(snapshot) = slot.open()? {
            let update = self.image.update(&snapshot.record.inventory, &inventory);
            if update.size() <= LARGEST_UPDATE
                && snapshot.record.boot_time <= self.boot_deadline()
                && let Some(restored) = self.restore(&snapshot, update, plan, allowed)?
                // Only a real boot can say whose fault it is if the guest does not come up.
                && restored.1.guest_is_alive()
            {
                return Ok(restored);
            }
            slot.discard()?;
        }
        self.boot_and_save(&slot, inventory, plan, allowed)
    }

    /// Gives nothing if the snapshot is damaged.
    fn restore(
        &self,
        snapshot: &Snapshot,
        update: Update,
        plan: &Plan,
        allowed: &[AllowedSplat],
    ) -> Result<Option<(Guest, Stage)>> {
        let (qemus_end, pipe) = io::pipe()?;
        let files = self.boot_folder()?;
        let Snapshot { record, state, memory } = snapshot;
        let origin = Origin::Saved(qemus_end.into(), memory.as_ref());
        let started = qemu::start_from(self, origin, files.path())?;
        // QEMU takes longer to start than this does.
        if !snapshot.is_whole() {
            return Ok(None);
        }
        stream::load(state, pipe)?;
        let remark = if self.hardware.lockstep.is_some() { "" } else { RESTORED };
        let mut guest =
            self.watch(started, record.console.clone() + remark, plan, allowed, files)?;
        guest.hand_over(self.handover(plan, &update)?, update)?;
        let stage = guest.finish_stage(self.boot_deadline(), &mut |_| Ok(()))?;
        Ok(Some((guest, stage)))
    }

    /// Mapped memory has no huge pages. Those matter under KVM, and to a guest that fills gigabytes.
    fn memory_to_map(&self) -> Option<u64> {
        let size = self.memory() << 20;
        (!self.accelerator.is_kvm && size <= LARGEST_MAPPED_MEMORY).then_some(size)
    }

    /// Also gives the socket for a [`Monitor`].
    fn boot_to_save(&self, plan: &Plan, allowed: &[AllowedSplat]) -> Result<(Guest, UnixStream)> {
        let (files, mut socket) = (self.boot_folder()?, None);
        let started = qemu::start_from(self, Origin::Savable(&mut socket), files.path())?;
        let guest = self.watch(started, String::new(), plan, allowed, files)?;
        Ok((guest, socket.context("QEMU has no monitor")?))
    }

    fn boot_and_save(
        &self,
        slot: &Slot,
        inventory: Inventory,
        plan: &Plan,
        allowed: &[AllowedSplat],
    ) -> Result<(Guest, Stage)> {
        let (mut guest, socket) = self.boot_to_save(plan, allowed)?;
        let since = Instant::now();
        let console = match guest.boot_until_paused(self.boot_deadline())? {
            Boot::Paused { console } => console,
            Boot::Ended(stage) => return Ok((guest, stage)),
        };
        let boot_time = since.elapsed();
        let saved = slot.draft(self.memory_to_map()).and_then(|draft| {
            Ok((stream::save_and_go_on(&mut Monitor::open(socket)?, &draft)?, draft))
        });
        let update = self.image.update(&inventory, &inventory);
        guest.hand_over(self.handover(plan, &update)?, update)?;
        let stage = guest.finish_stage(self.boot_deadline(), &mut |_| Ok(()))?;
        if stage.guest_is_alive() && stage.splats.is_empty() {
            let kept = saved.and_then(|(contents, draft)| {
                slot.keep(&draft, &Record { contents, console, inventory, boot_time })
            });
            if let Err(error) = kept {
                note_once(&format!("warning: cannot keep a snapshot of the guest: {error:#}"));
            }
        }
        Ok((guest, stage))
    }

    fn handover(&self, plan: &Plan, update: &Update) -> Result<Handover> {
        let mut seed = [0; 32];
        let now = match &self.hardware.lockstep {
            Some(lockstep) => {
                seed[..8].copy_from_slice(&lockstep.nonce().to_le_bytes());
                lockstep.start_time()
            }
            None => {
                let random = File::open("/dev/urandom").and_then(|mut it| it.read_exact(&mut seed));
                random.map(|()| SystemTime::now()).context("cannot read /dev/urandom")?
            }
        };
        Ok(Handover {
            plan: plan.clone(),
            layout: self.image.settings.layout.clone(),
            settling: Settling::on_command_line(&arguments_for_init(self))?,
            now,
            seed,
            changes: update.changes.clone(),
        })
    }

    /// The host's boot stands for its processor's features and clock rate, which the guest has noted.
    fn snapshot_key(&self, inventory: &Inventory) -> Result<Digest> {
        let mut key = Key::new();
        // Files that arrive over the port leave the guest in another state than those it boots with.
        if let Some(lockstep) = &self.hardware.lockstep {
            key = key.with(lockstep.plugin().as_os_str().as_encoded_bytes());
            key = key.with(serde_json::to_vec(inventory)?);
        }
        Ok(key
            .with(fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default())
            .with(emulation::qemu_identity(self.hardware.arch)?)
            .with(qemu::describe_hardware(self)?)
            .with(arguments_for_snapshots(self))
            .with(Cache::open()?.digest_of(&self.kernel.image)?)
            .with(inventory.fixed_part())
            .with([u8::from(self.image.footprint().archive <= SMALL_IMAGE)])
            .finish())
    }
}
