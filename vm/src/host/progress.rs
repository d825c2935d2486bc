//! Progress on standard error: one live line on a terminal, plain lines in a log.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use rustix::{process, termios};

/// How often a step that is getting somewhere says so in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a line without disturbing a live one. A closed standard error is no reason to stop.
pub fn note(message: impl Display) {
    let line = format!("{message}\n");
    let _ = BARS.suspend(|| io::stderr().write_all(line.as_bytes()));
}

/// For a remark that several stages of one command come across.
pub fn note_once(message: &str) {
    static NOTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if NOTED.lock().expect("not poisoned").insert(message.to_owned()) {
        note(message);
    }
}

/// Something that takes long enough for the user to wonder.
pub struct Step {
    title: String,
    started: Instant,
    view: View,
}

enum View {
    Terminal(ProgressBar),
    Log { last_line: Mutex<Instant> },
}

impl Step {
    pub fn start(title: impl Into<String>) -> Step {
        let (title, started) = (title.into(), Instant::now());
        let view = if owns_terminal() {
            View::Terminal(spinner(&title))
        } else {
            note(&title);
            View::Log { last_line: Mutex::new(started) }
        };
        Step { title, started, view }
    }

    /// Says how far the step has come. Cheap enough to call for each line of a build.
    pub fn update(&self, detail: impl Display) {
        match &self.view {
            View::Terminal(bar) => bar.set_message(detail.to_string()),
            View::Log { last_line } => {
                let mut last_line = last_line.lock().expect("not poisoned");
                if last_line.elapsed() >= LOG_INTERVAL {
                    *last_line = Instant::now();
                    note(format_args!("  {} s: {detail}", self.started.elapsed().as_secs()));
                }
            }
        }
    }

    /// Reports success. A step that is merely dropped leaves the last word to the error.
    pub fn finish(self) {
        let line = format!("{}: done in {:.1} s", self.title, self.started.elapsed().as_secs_f32());
        drop(self);
        note(line);
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        if let View::Terminal(bar) = &self.view {
            bar.finish_and_clear();
            BARS.remove(bar);
        }
    }
}

/// False for a background job, whose redrawing would garble the shell's prompt.
pub fn owns_terminal() -> bool {
    io::stderr().is_terminal()
        && !BARS.is_hidden()
        && termios::tcgetpgrp(io::stderr()).is_ok_and(|group| group == process::getpgrp())
}

fn spinner(title: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {prefix} [{elapsed_precise}] {wide_msg}");
    let bar = BARS.add(ProgressBar::new_spinner());
    bar.set_style(style.expect("the template is valid"));
    bar.set_prefix(title.to_owned());
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}
