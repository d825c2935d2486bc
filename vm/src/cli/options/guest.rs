//! The options that say what is in the guest, on every command that boots one.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::guest::{CopySpec, Disk, Fetch, Root, Setup, Share};

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Guest")]
pub struct GuestOptions {
    /// The guest's files [default: initramfs, unless a suite needs the host's]
    #[arg(long, value_enum)]
    root: Option<Root>,

    /// Copy a file or folder, by default to the same path, with the libraries or interpreter that
    /// it needs; may be repeated
    #[arg(long, value_name = "HOST[:GUEST]")]
    copy: Vec<OsString>,

    /// Let the guest read and write a folder, by default at the same path; may be repeated
    #[arg(long, value_name = "HOST[:GUEST]")]
    share: Vec<OsString>,

    /// Bring a file or folder back at the end, by default into the current folder; may be repeated
    #[arg(long, value_name = "GUEST[:HOST]")]
    fetch: Vec<OsString>,

    /// Add a virtio disk: a file, which only `,rw` changes, or an empty one; may be repeated
    #[arg(long, value_name = "FILE[,rw]|SIZE")]
    disk: Vec<OsString>,

    /// The modules of a --kernel-image: /lib/modules/RELEASE, INSTALL_MOD_PATH or a build folder
    #[arg(long, value_name = "DIR")]
    modules: Option<PathBuf>,

    /// Pass one argument to QEMU; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    qemu_arg: Vec<OsString>,
}

impl GuestOptions {
    pub fn setup(&self) -> Setup {
        Setup {
            root: self.root,
            copies: self.copy.iter().cloned().map(CopySpec::from).collect(),
            shares: self.share.iter().map(|it| Share::parse(it)).collect(),
            fetches: self.fetch.iter().map(|it| Fetch::parse(it)).collect(),
            disks: self.disk.iter().map(|it| Disk::parse(it)).collect(),
            qemu_arguments: self.qemu_arg.clone(),
            modules: self.modules.clone(),
            starts_in_current_folder: false,
        }
    }
}
