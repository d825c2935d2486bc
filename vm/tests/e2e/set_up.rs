//! scripts/set-up, with stand-ins for everything that would change the host.

use std::path::Path;

use crate::toy::{Outcome, Toy};

/// A Debian 12 on which an ordinary user lacks the packages in `missing`.
fn set_up(toy: &Toy, missing: &str) -> Outcome {
    let record = "echo \"${0##*/} $*\" >>\"$TOY_JOURNAL\"";
    let query = format!("case ' {missing} ' in *\" $3 \"*) exit 1 ;; esac; printf installed");
    let stand_ins = [
        ("sudo", record),
        ("dpkg-query", &query),
        ("id", "echo 1000"),
        ("grep", ""),
        ("cargo", ""),
    ];
    for (name, script) in stand_ins {
        toy.write(&format!("bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
    }
    toy.shell("chmod +x bin/*; ln -s \"$(command -v dirname)\" bin/; ln -s id bin/flex");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/set-up");
    Outcome::of(toy.command("/bin/sh").arg(script).env("PATH", toy.path("bin")))
}

#[test]
fn installs_only_what_the_main_job_lacks_and_says_so() {
    let toy = Toy::new();

    set_up(&toy, "flex bison libelf-dev sparse").expect(0).says("apt-get: bison libelf-dev\n");

    let install = "apt-get install --yes --no-install-recommends bison libelf-dev";
    let install = format!("sudo env DEBIAN_FRONTEND=noninteractive {install}");
    assert_eq!(toy.actions(), ["sudo apt-get update", &install]);
}

#[test]
fn needs_no_sudo_when_nothing_is_missing() {
    let toy = Toy::new();
    assert_eq!(set_up(&toy, "").expect(0).stderr, "");
    assert_eq!(toy.actions(), [""; 0]);
}
