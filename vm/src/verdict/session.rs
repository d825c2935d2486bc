//! Follows one boot through its stages: the boot itself, each job, and the end.
//!
//! A stage is complete only when the result stream has reported it *and* the console has shown its
//! checkpoint. The two travel apart, so neither alone proves that the kernel log is clean.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use perfsieve_protocol::{Event, INIT_FAILED, Identity, NO_LINK, Plan, Status};

use super::capture::{Capture, text};
use super::expectations::Expectations;
use super::kernel_log::{Scanner, Splat};

const CONSOLE_TAIL_LINES: usize = 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// The guest finished booting, or said that it was done.
    Reached,
    Exited(Status),
    Hang(Duration),
    /// The guest reset, powered off or broke the protocol.
    Truncated(String),
    /// QEMU was killed or failed, or init could not work on this kernel.
    Lost(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stage {
    pub ending: Ending,
    pub output: Vec<u8>,
    pub splats: Vec<Splat>,
    pub console_tail: String,
    pub elapsed: Duration,
}

impl Stage {
    pub fn guest_is_alive(&self) -> bool {
        matches!(self.ending, Ending::Reached | Ending::Exited(_))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Awaiting {
    Hello,
    Start(usize),
    Exit(usize),
    Nothing,
}

pub struct Session<'a> {
    checkpoint_prefix: String,
    job_count: usize,
    awaiting: Awaiting,
    output: Capture,
    scanner: Scanner<'a>,
    console_tail: VecDeque<String>,
    reported: VecDeque<(Ending, Capture)>,
    logged: VecDeque<Vec<Splat>>,
    pub identity: Option<Identity>,
    /// Init found no driver for the plan's link.
    pub lacks_link: bool,
}

impl<'a> Session<'a> {
    pub fn new(plan: &Plan, expectations: &'a Expectations) -> Self {
        Session {
            checkpoint_prefix: plan.checkpoint_prefix(),
            job_count: plan.jobs.len(),
            awaiting: Awaiting::Hello,
            output: Capture::default(),
            scanner: Scanner::new(expectations),
            console_tail: VecDeque::new(),
            reported: VecDeque::new(),
            logged: VecDeque::new(),
            identity: None,
            lacks_link: false,
        }
    }

    /// An error, here and in [`Self::console_line`], means that the boot cannot go on.
    pub fn event(&mut self, event: Event) -> Result<(), Ending> {
        let (ending, next) = match (self.awaiting, event) {
            (Awaiting::Hello, Event::Hello(identity)) => {
                self.identity = Some(identity);
                (Ending::Reached, Awaiting::Start(0))
            }
            (Awaiting::Start(next), Event::Started { job })
                if job == next && job < self.job_count =>
            {
                self.awaiting = Awaiting::Exit(job);
                return Ok(());
            }
            (Awaiting::Exit(running), Event::Exited { job, status }) if job == running => {
                (Ending::Exited(status), Awaiting::Start(job + 1))
            }
            (Awaiting::Start(next), Event::Done) if next == self.job_count => {
                (Ending::Reached, Awaiting::Nothing)
            }
            (_, event) => {
                return Err(Ending::Truncated(format!("the guest sent {event:?} out of turn")));
            }
        };
        self.awaiting = next;
        self.reported.push_back((ending, mem::take(&mut self.output)));
        Ok(())
    }

    pub fn output(&mut self, bytes: &[u8]) {
        self.output.push(bytes);
    }

    pub fn console_line(&mut self, line: &[u8]) -> Result<(), Ending> {
        let line = text(line.trim_ascii_end());
        if line.contains(&self.checkpoint_prefix) {
            self.logged.push_back(self.scanner.take());
            self.console_tail.clear();
            return Ok(());
        }
        self.scanner.push(&line);
        let complaint = [NO_LINK, INIT_FAILED].iter().find_map(|start| line.find(start));
        let complaint = complaint.map(|at| line[at..].trim_start_matches("perfsieve: ").to_owned());
        let has_overrun = line.contains(" printk messages dropped **");
        let has_halted = line.contains("---[ end Kernel panic");
        self.lacks_link |= line.contains(NO_LINK);
        if self.console_tail.len() == CONSOLE_TAIL_LINES {
            self.console_tail.pop_front();
        }
        self.console_tail.push_back(line + "\n");
        // So early in the boot, the kernel has yet to read `panic=-1`, and would spin for good.
        if has_halted && self.awaiting == Awaiting::Hello {
            return Err(Ending::Truncated("the kernel has halted".to_owned()));
        }
        if has_overrun {
            let why = "the kernel dropped part of its log, so it cannot be checked";
            return Err(Ending::Truncated(why.to_owned()));
        }
        complaint.map_or(Ok(()), |complaint| Err(Ending::Lost(complaint)))
    }

    /// Takes the oldest stage, if it is complete.
    pub fn complete_stage(&mut self, elapsed: Duration) -> Option<Stage> {
        self.logged.front()?;
        let (ending, output) = self.reported.pop_front()?;
        let (output, splats) = (output.into_bytes(), self.logged.pop_front()?);
        Some(Stage { ending, output, splats, console_tail: String::new(), elapsed })
    }

    /// Blames the oldest stage for the guest's end, and for all that the kernel has said since.
    pub fn abort(&mut self, ending: Ending, elapsed: Duration) -> Stage {
        let reported = self.reported.pop_front();
        let ending = match ending {
            Ending::Hang(_) if reported.is_some() => Ending::Truncated(
                "the kernel log did not reach the console, so it cannot be checked".to_owned(),
            ),
            other => other,
        };
        let output = reported.map_or_else(|| mem::take(&mut self.output), |(_, output)| output);
        Stage {
            ending,
            output: output.into_bytes(),
            splats: self.logged.drain(..).flatten().chain(self.scanner.take()).collect(),
            console_tail: self.console_tail.drain(..).collect(),
            elapsed,
        }
    }
}

#[cfg(test)]
mod tests {
    use perfsieve_protocol::{Job, Link, Streams};

    use super::*;

    const CHECKPOINT: &[u8] = b"[ 1.0] perfsieve[2a]: end of BUG: a name\r\n";
    const EXITED: Event = Event::Exited { job: 0, status: Status::Code(0) };

    /// A session whose only job has started.
    fn running(expectations: &Expectations) -> Session<'_> {
        let job = Job { name: "a".into(), argv: Vec::new(), streams: Streams::Merged };
        let plan = Plan { nonce: 42, link: Link::Virtio, jobs: vec![job] };
        let mut session = Session::new(&plan, expectations);
        session.console_line(CHECKPOINT).unwrap();
        assert_eq!(session.complete_stage(Duration::ZERO), None);
        session.event(Event::Hello(Identity::default())).unwrap();
        assert_eq!(session.complete_stage(Duration::ZERO).unwrap().splats, []);
        session.event(Event::Started { job: 0 }).unwrap();
        session
    }

    #[test]
    fn a_splat_that_arrives_after_the_result_still_belongs_to_its_job() {
        let expectations = Expectations::default();
        let mut session = running(&expectations);
        session.event(EXITED).unwrap();
        session.console_line(b"perfsieve[ff]: another boot's checkpoint").unwrap();
        assert_eq!(session.complete_stage(Duration::ZERO), None);
        for line in [b"BUG: mine", CHECKPOINT, b"BUG: later"] {
            session.console_line(line).unwrap();
        }
        let stage = session.complete_stage(Duration::ZERO).unwrap();
        assert_eq!(Vec::from_iter(stage.splats.iter().map(|s| &s.headline)), ["BUG: mine"]);
    }

    #[test]
    fn a_result_without_a_console_is_no_pass() {
        let expectations = Expectations::default();
        let mut session = running(&expectations);
        session.output(b"kept");
        session.event(EXITED).unwrap();
        let stage = session.abort(Ending::Hang(Duration::ZERO), Duration::ZERO);
        assert!(matches!(stage.ending, Ending::Truncated(_)));
        assert_eq!(stage.output, b"kept");
    }

    #[test]
    fn a_log_with_a_gap_is_no_pass() {
        let expectations = Expectations::default();
        let ending = running(&expectations).console_line(b"** 9 printk messages dropped **\r\n");
        assert!(matches!(ending, Err(Ending::Truncated(_))));
    }

    #[test]
    fn events_out_of_turn_end_the_boot() {
        let expectations = Expectations::default();
        let other_job = Event::Exited { job: 1, status: Status::Code(0) };
        for event in [Event::Done, Event::Started { job: 0 }, other_job] {
            assert!(matches!(running(&expectations).event(event), Err(Ending::Truncated(_))));
        }
    }
}
