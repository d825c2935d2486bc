//! Names everything that the first release of this crate exported, with its full signature.
//!
//! Nothing here runs: the test is that it compiles. If it does not, a change breaks the crate's
//! users, so mend the change and leave these lines as they are. A pattern without `..` and a `match`
//! without `_` also forbid a new field or variant. A `where` clause lists a type's traits.

#![allow(deprecated, reason = "deprecated items are still released")]
#![allow(dead_code, reason = "compiled, never called")]
#![allow(clippy::type_complexity, reason = "signatures are spelled out")]

use std::fmt::{Debug, Display};
use std::io::{self, Read, Write};

use perfsieve_protocol as protocol;
use perfsieve_protocol::{Event, Frame, Identity, Job, Link, Plan, Status, Streams};
use serde::Serialize;
use serde::de::DeserializeOwned;

fn items() {
    const _: usize = protocol::MAX_PAYLOAD;
    const _: &str = protocol::PLAN_PATH;
    const _: &str = protocol::PORT_NAME;
    const _: &str = protocol::NO_LINK;
    const _: &str = protocol::INIT_FAILED;
    const _: i32 = protocol::SKIP_STATUS;
}

fn frame(value: Frame)
where
    Frame: Clone + Debug + Eq + PartialEq + Send + Sync,
{
    match value {
        Frame::Event(field) => is::<Event>(field),
        Frame::Stdout(field) => is::<Vec<u8>>(field),
        Frame::Stderr(field) => is::<Vec<u8>>(field),
        Frame::Stdin(field) => is::<Vec<u8>>(field),
        Frame::Proceed => {}
    }
}

fn frame_read(stream: &mut impl Read) -> io::Result<Option<Frame>> {
    Frame::read(stream)
}

fn frame_write(this: &Frame, stream: &mut impl Write) -> io::Result<()> {
    Frame::write(this, stream)
}

fn plan(value: Plan)
where
    Plan: Clone + Debug + DeserializeOwned + Eq + PartialEq + Serialize + Send + Sync,
{
    let Plan { nonce, link, jobs } = value;
    is::<u64>(nonce);
    is::<Link>(link);
    is::<Vec<Job>>(jobs);
    let _: fn(&Plan) -> String = Plan::checkpoint_prefix;
}

fn link(value: Link)
where
    Link: Clone + Copy + Debug + DeserializeOwned + Eq + PartialEq + Serialize + Send + Sync,
{
    match value {
        Link::Virtio | Link::Serial => {}
    }
}

fn job(value: Job)
where
    Job: Clone + Debug + DeserializeOwned + Eq + PartialEq + Serialize + Send + Sync,
{
    let Job { name, argv, streams } = value;
    is::<String>(name);
    is::<Vec<String>>(argv);
    is::<Streams>(streams);
}

fn streams(value: Streams)
where
    Streams: Clone + Copy + Debug + DeserializeOwned + Eq + PartialEq + Serialize + Send + Sync,
{
    match value {
        Streams::Terminal { rows, columns } => {
            is::<u16>(rows);
            is::<u16>(columns);
        }
        Streams::Merged | Streams::Separate => {}
    }
}

fn event(value: Event)
where
    Event: Clone + Debug + DeserializeOwned + Eq + PartialEq + Serialize + Send + Sync,
{
    match value {
        Event::Hello(field) => is::<Identity>(field),
        Event::Started { job } => is::<usize>(job),
        Event::Exited { job, status } => {
            is::<usize>(job);
            is::<Status>(status);
        }
        Event::Done => {}
    }
}

fn identity(value: Identity)
where
    Identity: Clone + Debug + Default + DeserializeOwned + Eq + PartialEq + Serialize + Send + Sync,
{
    let Identity { version, notes } = value;
    is::<String>(version);
    is::<Vec<u8>>(notes);
}

fn status(value: Status)
where
    Status: Clone
        + Copy
        + Debug
        + DeserializeOwned
        + Display
        + Eq
        + PartialEq
        + Serialize
        + Send
        + Sync,
{
    match value {
        Status::Code(field) => is::<i32>(field),
        Status::Signal(field) => is::<i32>(field),
    }
    let _: fn(Status) -> u8 = Status::shell_code;
}

fn is<T>(_: T) {}
