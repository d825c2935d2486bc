//! The tools and settings that only a kernel with Rust depends on.

use std::env;
use std::process::Command;

use super::Toolchain;
use crate::host::digest::{Digest, Key};
use crate::host::process;

/// Kbuild and bindgen take these from the environment.
const VARIABLES: &[&str] =
    &["BINDGEN_EXTRA_CLANG_ARGS", "HOSTRUSTFLAGS", "KRUSTFLAGS", "LIBCLANG_PATH", "RUST_LIB_SRC"];

impl Toolchain {
    /// A missing tool is a state too: Kconfig drops Rust until it is installed.
    pub fn rust_digest() -> Digest {
        let version = |tool| {
            // rustup goes by the current folder, and the build does not run in the user's.
            process::text(Command::new(tool).arg("--version").current_dir("/")).unwrap_or_default()
        };
        let value = |name| env::var_os(name).unwrap_or_default().into_encoded_bytes();
        let versions = ["rustc", "bindgen"].map(version);
        Key::new().with_all(versions).with_all(VARIABLES.iter().map(value)).finish()
    }
}
