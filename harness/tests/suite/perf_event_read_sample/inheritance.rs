//! A child's copy of an event uses whichever program the original has.

use std::cell::Cell;

use anyhow::Result;
use perfsieve_harness::{Child, Event, Fields, pin_to_cpu};

use crate::support::{Observer, Source, Trigger, keep_events_apart};

const SAMPLED: Fields = Fields::TID.union(Fields::ID).union(Fields::STREAM_ID);

#[test]
fn a_child_is_filtered_with_its_own_pid_and_stream() -> Result<()> {
    let _apart = keep_events_apart()?;
    let (trigger, mut event, observer) = inherited_breakpoint()?;
    event.attach(&observer)?;
    let child = trigger.in_child(6)?;
    let pid = child.pid();

    child.finish()?;

    let (samples, id) = (event.samples()?, event.id()?);
    assert_eq!(samples.each(|sample| (sample.pid, sample.id)), [(pid, id); 3]);
    assert_ne!(samples[0].stream_id, id, "the child has an event of its own");
    assert_eq!(observer.take_samples()?, *samples);
    Ok(())
}

#[test]
fn attaching_reaches_existing_children_with_the_cookie() -> Result<()> {
    const COOKIE: u64 = 0xc00c1e;
    let _apart = keep_events_apart()?;
    let (trigger, mut event, observer) = inherited_breakpoint()?;
    let older = trigger.in_child(6)?;

    let _link = event.link_with_cookie(&observer, COOKIE)?;

    for child in [older, trigger.in_child(6)?] {
        child.finish()?;
        assert_eq!(event.samples()?.len(), 3);
        let cookies: Vec<_> = observer.take_views()?.iter().map(|view| view.cookie).collect();
        assert_eq!(cookies, [COOKIE; 3]);
    }
    Ok(())
}

#[test]
fn detaching_reaches_children_and_the_parent() -> Result<()> {
    let (trigger, mut event, observer) = inherited_breakpoint()?;
    let link = Cell::new(Some(event.link(&observer)?));
    // Switching to a child swaps the two tasks' events, so the parent may end up with a copy.
    trigger.in_child(6)?.finish()?;
    assert_eq!(event.samples()?.len(), 3, "a child's samples while linked");
    // The link lasts until the child has closed its copy of the descriptor too.
    let child = Child::paused(|| {
        drop(link.take());
        trigger.hit(6);
        Ok(())
    })?;

    drop(link.take());

    child.finish()?;
    assert_eq!(event.samples()?.len(), 6, "a child's samples after detaching");
    assert_eq!(event.record(|| trigger.hit(6))?.len(), 6, "the parent's samples after detaching");
    Ok(())
}

/// An enabled event, and a program for it that keeps every other sample.
fn inherited_breakpoint() -> Result<(Trigger, Event, Observer)> {
    pin_to_cpu(0)?;
    let trigger = Trigger::new(Source::Breakpoint)?;
    let observer = Observer::load(SAMPLED)?;
    observer.keep_every(2)?;
    let event = trigger.event()?.inherit().cpu(0).sample(SAMPLED).open()?;
    event.enable()?;
    Ok((trigger, event, observer))
}
