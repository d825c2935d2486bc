//! What the user's toolchain needs in a sandbox, wherever it is installed.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::Toolchain;
use crate::host::Arch;
use crate::host::cache::Cache;
use crate::host::files;
use crate::host::process::{self, Sandbox};

/// On `PATH`, these may be links to an installation elsewhere.
const USUAL_TOOLS: &str = "bindgen bison cc clang clang-19 flex g++ gcc ld make pahole perl \
    pkg-config python3 rustc sparse";

/// These send their work to other hosts.
const DISTRIBUTORS: &[&str] = &["distcc", "icecc"];

impl Toolchain {
    pub(in crate::build::tree) fn sandbox(&self, cache: &Cache) -> Result<Sandbox> {
        let mut sandbox = Sandbox::open()?;
        if !sandbox.is_on() {
            return Ok(sandbox);
        }
        let mut words = Vec::from_iter(self.settings.values().cloned());
        for toolchain in Arch::GUESTS.map(|arch| self.clone().for_arch(arch)) {
            words.extend([toolchain.compiler(), toolchain.linker()]);
        }
        words.extend(["CCACHE_PREFIX", "CLANG"].iter().flat_map(env::var));
        let words = words.join(" ");
        let distcc = folder_in("DISTCC_DIR", ".distcc");
        sandbox = sandbox
            .running(words.split_whitespace().chain(USUAL_TOOLS.split_whitespace()))
            .reading(absolute_paths_in(&words))
            .reading([folder_in("RUSTUP_HOME", ".rustup"), distcc.join("hosts")]);

        // A launcher may also stand in for the compiler, under the compiler's name.
        let programs = words.split_whitespace().chain(["gcc"]).filter_map(process::which);
        let names = programs.filter_map(|it| Some(it.canonicalize().ok()?.file_name()?.to_owned()));
        let mut launchers = String::from_iter(names.map(|name| format!("{} ", name.display())));
        if launchers.split(' ').any(|name| name == "ccache") {
            sandbox = with_ccache(sandbox, cache)?;
            let settings = ccache_settings().map(|it| files::read_or_empty(&it)).transpose()?;
            launchers.extend(
                settings
                    .iter()
                    .flat_map(|it| it.lines())
                    .filter(|line| line.trim_start().starts_with("prefix_command")),
            );
        }
        let needs_network = DISTRIBUTORS.iter().any(|name| launchers.contains(name));
        Ok(if needs_network { sandbox.with_network() } else { sandbox })
    }
}

/// The words of flags or of a config that are absolute paths, as in `-I/a` and `X="/b /c"`.
pub fn absolute_paths_in(text: &str) -> impl Iterator<Item = &Path> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:^|[\s"'=,])(?:-\w+)?(/[^\s"'=,]+)"#).expect("valid"));
    PATH.captures_iter(text).filter_map(|found| Some(Path::new(found.get(1)?.as_str())))
}

/// ccache keeps the user's settings, but not the user's folder: that holds the objects of other
/// projects, which would link whatever a build put there.
fn with_ccache(sandbox: Sandbox, cache: &Cache) -> Result<Sandbox> {
    let folder = cache.root().join("work/ccache");
    while !cache.pin(&folder)? {
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    let sandbox = sandbox.with_variable("CCACHE_DIR", &folder).writing([folder]);
    Ok(match ccache_settings() {
        Some(file) => sandbox.with_variable("CCACHE_CONFIGPATH", &file).reading([file]),
        None => sandbox,
    })
}

fn ccache_settings() -> Option<PathBuf> {
    let folders = [
        folder_in("CCACHE_DIR", ".ccache"),
        folder_in("XDG_CONFIG_HOME", ".config").join("ccache"),
    ];
    let named = env::var_os("CCACHE_CONFIGPATH").map(PathBuf::from);
    let files = named.into_iter().chain(folders.map(|folder| folder.join("ccache.conf")));
    files.flat_map(fs::canonicalize).next()
}

/// The folder that a variable names, or else its default in the home.
fn folder_in(variable: &str, default: &str) -> PathBuf {
    let named = env::var_os(variable).filter(|value| !value.is_empty());
    named.map_or_else(|| env::home_dir().unwrap_or_default().join(default), PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_paths_in_flags_and_in_a_config() {
        let text = "/a/gcc -I/b -I c/d --sysroot=/e -Wl,-L/f\nCONFIG_X=\"/g /h i/j\"";
        let expected = ["/a/gcc", "/b", "/e", "/f", "/g", "/h"].map(Path::new);
        assert_eq!(Vec::from_iter(absolute_paths_in(text)), expected);
    }
}
