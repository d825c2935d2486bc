//! Mount namespaces, which some hosts deny to ordinary users.
//!
//! A test that makes one has `in_a_namespace` in its name. Where it cannot run it fails, so
//! scripts/end-to-end leaves it out there, and names it.

use std::process::Command;

pub const UNSHARE: [&str; 3] = ["unshare", "--map-root-user", "--mount"];

#[track_caller]
pub fn require() {
    let mut probe = Command::new("env");
    let output = probe.args(UNSHARE).args(["mount", "-t", "tmpfs", "tmpfs", "/tmp"]).output();
    let output = output.unwrap();
    assert!(
        output.status.success(),
        "this test cannot run, as this host gives no mount namespace ({}). \
         Leave it out with `--skip in_a_namespace`.",
        String::from_utf8_lossy(&output.stderr).trim()
    );
}
