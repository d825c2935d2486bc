//! The guest image: init, the harness, tools and copied files, as an initramfs.

mod binaries;
mod cargo;
mod copy;
mod image;
mod libraries;
mod tools;

pub use self::binaries::{Binaries, Suite};
pub use self::copy::CopySpec;
pub use self::image::{Image, SUITE_PATH};
pub use self::tools::{Tool, Toolbox};
