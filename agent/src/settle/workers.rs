//! Tells whether a work queue is in the middle of an item, even one that sleeps.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::fs::Dir;

use crate::own;

/// `PF_WQ_WORKER`, among a task's flags.
const IS_WORKER: u32 = 0x20;

pub struct Workers {
    processes: Dir,
    /// For each process that has been seen, its `stat` file if it may be a worker.
    known: HashMap<u32, Option<File>>,
}

impl Workers {
    /// The first look opens every process's file. It is taken here, and so before a snapshot.
    pub fn open() -> io::Result<Workers> {
        let processes = Dir::new(own::PROC.read(".")?)?;
        let mut workers = Workers { processes, known: HashMap::new() };
        workers.any_is_busy()?;
        Ok(workers)
    }

    pub fn any_is_busy(&mut self) -> io::Result<bool> {
        self.processes.rewind();
        let mut alive = HashMap::with_capacity(self.known.len());
        for entry in &mut self.processes {
            let Ok(pid) = entry?.file_name().to_string_lossy().parse() else { continue };
            alive.insert(pid, self.known.remove(&pid).unwrap_or_else(|| open_if_worker(pid)));
        }
        self.known = alive;
        Ok(self.known.values().flatten().filter_map(read).any(|stat| is_busy_worker(&stat)))
    }
}

/// A new kernel thread has its parent's name for a moment.
fn open_if_worker(pid: u32) -> Option<File> {
    let file = own::PROC.read(&format!("{pid}/stat")).ok()?;
    let stat = read(&file)?;
    (stat.contains(" (kworker/") || stat.contains(" (kthreadd)")).then_some(file)
}

/// The start of a `stat` file, or `None` if its process has ended.
fn read(file: &File) -> Option<String> {
    let mut start = [0; 256];
    let length = file.read_at(&mut start, 0).ok()?;
    Some(String::from_utf8_lossy(&start[..length]).into_owned())
}

/// A worker with nothing to do is in state `I`.
fn is_busy_worker(stat: &str) -> bool {
    let mut fields = stat.rsplit_once(") ").unwrap_or_default().1.split(' ');
    let (state, flags) = (fields.next(), fields.nth(5).and_then(|flags| flags.parse::<u32>().ok()));
    state != Some("I") && flags.is_some_and(|flags| flags & IS_WORKER != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_is_busy_in_any_state_but_idle() {
        let stats = [
            "9 (kworker/0:1+events) D 2 0 0 0 -1 69238880 0",
            "9 (kworker/0:1+a) b) S 2 0 0 0 -1 69238880 0",
            "9 (kworker/0:1-events) I 2 0 0 0 -1 69238880 0",
            "2 (kthreadd) S 0 0 0 0 -1 2129984 0",
        ];
        assert_eq!(stats.map(is_busy_worker), [true, true, false, false]);
    }
}
