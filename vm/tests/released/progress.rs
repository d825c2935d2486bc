use std::fmt::Display;

use perfsieve::progress::{self, Step};

fn items() {
    let _: fn() -> bool = progress::owns_terminal;
}

fn progress_note(message: impl Display) {
    progress::note(message)
}

fn step()
where
    Step: Send + Sync,
{
    let _: fn(Step) = Step::finish;
}

fn step_start(title: impl Into<String>) -> Step {
    Step::start(title)
}

fn step_update(this: &Step, detail: impl Display) {
    Step::update(this, detail)
}
