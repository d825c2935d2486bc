//! The files and devices that jobs find.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// Modules in the image that the rest needs, in the order in which to load them.
    pub drivers: Vec<PathBuf>,
    /// `None` if the image is the root.
    pub host_root: Option<HostRoot>,
    /// Outer ones first.
    pub mounts: Vec<Mount>,
    /// Where jobs start, if not in `/tmp`.
    pub start_folder: Option<PathBuf>,
    /// What a job writes to a disk must reach the host before its result does.
    pub keeps_disks: bool,
    /// What to send to the runner after the last job. A relative path begins where jobs start.
    pub fetches: Vec<PathBuf>,
    /// Which of those to send after each job as well, so that a crash loses only its own part.
    pub recurring_fetch: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostRoot {
    pub search_path: String,
    pub home: String,
    /// All that the guest has of the host's folders. Each gets an overlay, and none is in another.
    pub folders: Vec<Mount>,
    /// The links outside those folders, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// What to take from the image and put over the host's files, each folder before its contents.
    pub placed: Vec<PathBuf>,
}

/// One of the host's folders.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub tag: String,
    pub target: PathBuf,
    pub is_writable: bool,
}
