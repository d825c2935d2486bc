//! What the runner sends to a guest that has booted without knowing what it is for.
//!
//! Such a guest logs [`PAUSED`] and reads its port. The runner may save it at that point, and start
//! any number of later guests from there.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::layout::Layout;
use crate::{Plan, Settling};

pub const PAUSED: &str = "perfsieve: waiting for the runner";

/// The content of each [`Change::File`] follows it on the port, in order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    pub plan: Plan,
    pub layout: Layout,
    pub settling: Settling,
    pub now: SystemTime,
    /// Or all guests of one snapshot would draw the same random numbers.
    pub seed: [u8; 32],
    /// What turns the files that the guest booted with into those of this run.
    pub changes: Vec<(PathBuf, Change)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Remove,
    Folder,
    Link(OsString),
    File { mode: u32, size: u64 },
}

impl Handover {
    pub fn write(&self, port: &mut impl Write) -> io::Result<()> {
        let json = serde_json::to_vec(self)?;
        port.write_all(&[&(json.len() as u64).to_le_bytes()[..], &json].concat())
    }

    /// Reads no byte past its end.
    pub fn read(port: &mut impl Read) -> io::Result<Handover> {
        let (mut length, mut json) = ([0; 8], Vec::new());
        port.read_exact(&mut length)?;
        port.take(u64::from_le_bytes(length)).read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}
