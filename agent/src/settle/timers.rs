//! Follows the kernel's short timers: delayed work, and the naps of a grace period in progress.
//!
//! Only trace events show them. They go to a tracing instance of init's own, so that a test which
//! uses ftrace sees none of them.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::OFlags;

use crate::own;

const INSTANCE: &str = "/sys/kernel/tracing/instances/perfsieve";

/// A timer with `TIMER_DEFERRABLE` does not fire while its CPU is idle.
const NOT_DEFERRABLE: &str = "!(flags & 0x80000)";

/// A timer that is set again this often during one wait is a chore that never ends.
const ROUNDS_OF_A_CHORE: u32 = 8;
/// SRCU polls its readers through delayed work, at up to this delay.
const LONGEST_NAP_TICKS: i32 = 10;

pub struct Timers {
    events: File,
    unread: Vec<u8>,
    table: Table,
}

impl Timers {
    pub fn watch(tick: Duration) -> io::Result<Timers> {
        let instance = Path::new(INSTANCE);
        fs::create_dir(instance)?;
        // Real addresses tell timers apart. The rest would only cost time.
        for option in ["nohash-ptr", "norecord-cmd", "nocontext-info"] {
            fs::write(instance.join("trace_options"), option)?;
        }
        fs::write(instance.join("events/timer/timer_start/filter"), NOT_DEFERRABLE)?;
        for event in ["timer_cancel", "timer_start"] {
            fs::write(instance.join("events/timer").join(event).join("enable"), "1")?;
        }
        let flags = OFlags::RDONLY | OFlags::NONBLOCK;
        let events = own::TRACING.open("instances/perfsieve/trace_pipe", flags)?;
        Ok(Timers { events, unread: Vec::new(), table: Table { tick, ..Table::default() } })
    }

    /// Takes in what happened before a wait begins.
    pub fn catch_up(&mut self) -> io::Result<()> {
        self.table.rounds = None;
        self.are_busy(Duration::ZERO)?;
        self.table.rounds = Some(HashMap::new());
        Ok(())
    }

    /// Whether a timer with at most this delay is pending, or was since the last call.
    pub fn are_busy(&mut self, longest_delay: Duration) -> io::Result<bool> {
        match self.events.read_to_end(&mut self.unread) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        let whole = self.unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let events = String::from_utf8_lossy(&self.unread[..whole]);
        let shortest = self.table.update(&events, Instant::now());
        self.unread.drain(..whole);
        Ok(shortest.is_some_and(|delay| delay <= longest_delay))
    }
}

#[derive(Default)]
struct Table {
    tick: Duration,
    /// By address: the delay, and when to forget the timer if the event of its end was lost.
    pending: HashMap<String, (Duration, Instant)>,
    /// How often each timer was set during this wait. What a job does is not counted.
    rounds: Option<HashMap<String, u32>>,
    chores: HashSet<String>,
}

impl Table {
    /// Gives the shortest delay among the timers that are pending, or that ended in `events`.
    fn update(&mut self, events: &str, now: Instant) -> Option<Duration> {
        let mut ended = Vec::new();
        for event in events.lines() {
            let Some(timer) = field(event, "timer=") else { continue };
            // A timer that fires is cancelled first.
            ended.extend(self.pending.remove(timer).map(|(delay, _)| delay));
            if let Some(delay) = self.delay_to_wait_for(timer, event) {
                self.pending.insert(timer.to_owned(), (delay, now + 2 * (delay + self.tick)));
            }
        }
        self.pending.retain(|_, (_, forget_at)| now < *forget_at);
        self.pending.values().map(|(delay, _)| *delay).chain(ended).min()
    }

    fn delay_to_wait_for(&mut self, timer: &str, event: &str) -> Option<Duration> {
        let ticks: i32 = field(event, "[timeout=")?.trim_end_matches(']').parse().ok()?;
        if self.chores.contains(timer) {
            return None;
        }
        // A thread that naps again and again, as RCU's do, is getting somewhere.
        let is_nap = ticks <= LONGEST_NAP_TICKS || field(event, "function=")? == "process_timeout";
        if let Some(rounds) = self.rounds.as_mut().filter(|_| !is_nap) {
            let rounds = rounds.entry(timer.to_owned()).or_default();
            *rounds += 1;
            if *rounds >= ROUNDS_OF_A_CHORE {
                self.chores.insert(timer.to_owned());
            }
        }
        Some(self.tick * ticks.try_into().unwrap_or(0))
    }
}

fn field<'a>(event: &'a str, name: &str) -> Option<&'a str> {
    event.split(' ').find_map(|word| word.strip_prefix(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CANCEL: &str = "timer_cancel: timer=ff01\n";

    fn start(function: &str, ticks: u32) -> String {
        format!(
            "timer_start: timer=ff01 function={function} expires=9 [timeout={ticks}] \
             cpu=0 idx=1 flags=I\n"
        )
    }

    fn milliseconds<const N: usize>(batches: [&str; N]) -> [Option<u128>; N] {
        let mut table = Table { tick: Duration::from_millis(4), ..Table::default() };
        table.rounds = Some(HashMap::new());
        let now = Instant::now();
        batches.map(|events| table.update(events, now).map(|delay| delay.as_millis()))
    }

    #[test]
    fn a_timer_counts_from_its_start_until_just_after_its_end() {
        let events = [&start("f", 75), "", CANCEL, ""];
        assert_eq!(milliseconds(events), [Some(300), Some(300), Some(300), None]);
    }

    #[test]
    fn a_timer_that_keeps_setting_itself_stops_counting_but_a_napping_thread_does_not() {
        for (function, delay) in [("f", None), ("process_timeout", Some(100))] {
            let round = CANCEL.to_owned() + &start(function, 25);
            assert_eq!(milliseconds([&round.repeat(9), &round])[1], delay);
        }
    }
}
