//! The guest image: init, the harness, tools and copied files, as an initramfs.

mod archive;
mod attachments;
mod binaries;
mod cargo;
mod copy;
mod disk;
mod fetch;
mod fit;
mod image;
mod inventory;
mod libraries;
mod modules;
mod script;
mod setup;
mod share;
mod tools;

pub(crate) use self::attachments::{Access, Attachments, Export};
pub(crate) use self::binaries::harness_sources;
pub use self::binaries::{Binaries, Suite};
pub use self::copy::CopySpec;
pub(crate) use self::disk::{Disk, DiskFormat};
pub(crate) use self::fetch::{Fetch, Receiver};
pub use self::image::{Image, SUITE_PATH};
pub(crate) use self::inventory::{Inventory, Update};
pub(crate) use self::setup::{Root, Setup};
pub(crate) use self::share::Share;
pub(crate) use self::tools::ToolsFrom;
pub use self::tools::{Tool, Toolbox};
