//! The arguments of `perf_event_open`.

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::guest::{check, require_guest};
use crate::ring::Ring;
use crate::sample::Layout;
use crate::{Cgroup, Event, Fields, sys};

bitflags::bitflags! {
    /// `perf_event_attr::read_format`.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct ReadFormat: u64 {
        const TOTAL_TIME_ENABLED = sys::PERF_FORMAT_TOTAL_TIME_ENABLED as u64;
        const TOTAL_TIME_RUNNING = sys::PERF_FORMAT_TOTAL_TIME_RUNNING as u64;
        const ID = sys::PERF_FORMAT_ID as u64;
        const GROUP = sys::PERF_FORMAT_GROUP as u64;
        const LOST = sys::PERF_FORMAT_LOST as u64;
    }
}

/// Whose activity an event watches.
#[derive(Debug, Clone, Copy)]
pub enum Target<'a> {
    ThisThread,
    Task(u32),
    /// Needs [`EventBuilder::cpu`].
    AllTasks,
    /// Needs [`EventBuilder::cpu`].
    Cgroup(&'a Cgroup),
}

/// By default, an event samples every hit in the calling thread, on any CPU.
#[derive(Clone)]
#[must_use]
pub struct EventBuilder<'a> {
    attr: sys::perf_event_attr,
    /// The function or path of a probe, to which `config1` must point.
    pub(super) probe_name: Option<Arc<CStr>>,
    target: Target<'a>,
    cpu: Option<u32>,
    leader: Option<BorrowedFd<'a>>,
    filter: Option<BorrowedFd<'a>>,
    ring_pages: usize,
}

impl<'a> EventBuilder<'a> {
    /// An event by its `type` and `config`. [`Event`] has shorthands for the usual ones.
    pub fn new(pmu: u32, config: u64) -> Self {
        let mut attr = sys::perf_event_attr {
            type_: pmu,
            size: size_of::<sys::perf_event_attr>() as u32,
            config,
            read_format: ReadFormat::LOST.bits(),
            ..Default::default()
        };
        attr.sample_period = 1;
        attr.set_disabled(1);
        Self {
            attr,
            probe_name: None,
            target: Target::ThisThread,
            cpu: None,
            leader: None,
            filter: None,
            ring_pages: 32,
        }
    }

    pub fn sample(self, fields: Fields) -> Self {
        self.attr(|attr| attr.sample_type = fields.bits())
    }

    pub fn period(self, period: u64) -> Self {
        self.attr(|attr| attr.sample_period = period)
    }

    /// Only counts: no samples and no ring.
    pub fn counting(self) -> Self {
        self.period(0).ring_pages(0)
    }

    /// Replaces the default, [`ReadFormat::LOST`].
    pub fn read_format(self, format: ReadFormat) -> Self {
        self.attr(|attr| attr.read_format = format.bits())
    }

    /// Follows new children. The kernel gives such an event a ring only with [`Self::cpu`].
    pub fn inherit(self) -> Self {
        self.attr(|attr| attr.set_inherit(1))
    }

    pub fn target(self, target: Target<'a>) -> Self {
        Self { target, ..self }
    }

    pub fn cpu(self, cpu: u32) -> Self {
        Self { cpu: Some(cpu), ..self }
    }

    /// Joins a group, and then runs whenever its leader does.
    pub fn group(self, leader: &'a Event) -> Self {
        Self { leader: Some(leader.as_fd()), ..self }.attr(|attr| attr.set_disabled(0))
    }

    /// Attaches a program by ioctl once the event is open.
    pub fn filter(self, program: &'a impl AsFd) -> Self {
        Self { filter: Some(program.as_fd()), ..self }
    }

    /// The size of the ring's data area: a power of two, or 0 for no ring.
    pub fn ring_pages(self, ring_pages: usize) -> Self {
        Self { ring_pages, ..self }
    }

    /// Sets whatever has no method of its own.
    pub fn attr(mut self, change: impl FnOnce(&mut sys::perf_event_attr)) -> Self {
        change(&mut self.attr);
        self
    }

    pub fn open(&self) -> Result<Event> {
        require_guest()?;
        let pages = self.ring_pages;
        ensure!(pages == 0 || pages.is_power_of_two(), "{pages} ring pages: not a power of two");
        let file = self.open_file().with_context(|| {
            format!("cannot open event {}:{:#x}", self.attr.type_, self.attr.config)
        })?;
        let ring = (pages > 0).then(|| Ring::map(&file, pages, Layout::of(&self.attr)));
        let read_format = ReadFormat::from_bits_retain(self.attr.read_format);
        let event = Event {
            ring: ring.transpose()?,
            file,
            read_format,
            _probe_name: self.probe_name.clone(),
        };
        if let Some(program) = self.filter {
            event.attach(program)?;
        }
        Ok(event)
    }

    fn open_file(&self) -> Result<File> {
        let mut attr = self.attr;
        if let Some(name) = &self.probe_name {
            attr.config1 = name.as_ptr().expose_provenance() as u64;
        }
        let (pid, flags) = match self.target {
            Target::ThisThread => (0, 0),
            Target::Task(tid) => (tid.try_into()?, 0),
            Target::AllTasks => (-1, 0),
            Target::Cgroup(cgroup) => (cgroup.as_fd().as_raw_fd(), sys::PERF_FLAG_PID_CGROUP),
        };
        let cpu = self.cpu.map_or(Ok(-1), i32::try_from)?;
        let leader = self.leader.map_or(-1, |leader| leader.as_raw_fd());
        let flags = (flags | sys::PERF_FLAG_FD_CLOEXEC).into();
        // SAFETY: `attr` and the name that it points to outlive the call.
        let fd =
            unsafe { perf_event_open_sys::perf_event_open(&mut attr, pid, cpu, leader, flags) };
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(unsafe { File::from_raw_fd(check(fd)?) })
    }
}
