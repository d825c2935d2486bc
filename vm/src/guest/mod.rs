//! The guest image: the harness's static binaries, tools and copied files, as an initramfs.

mod binaries;
mod copy;
mod image;
mod tools;

pub use self::binaries::{Binaries, Suite};
pub use self::copy::CopySpec;
pub use self::image::{Image, SUITE_PATH};
pub use self::tools::{Tool, Toolbox};
