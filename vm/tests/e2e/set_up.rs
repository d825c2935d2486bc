//! scripts/set-up and `doctor`, with stand-ins for everything that would change the host.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::toy::{Outcome, Toy};

const DEBIAN_12: &str = "ID=debian\nVERSION_CODENAME=bookworm";
const DEBIAN_13: &str = "ID=debian\nVERSION_CODENAME=trixie";
const APT: &str = "apt-get install --yes --no-remove --no-upgrade --no-install-recommends";

/// What the scripts themselves run.
const REAL: &str =
    "cat chmod cp dirname env find head ln mkdir mktemp mv paste readlink rm sed tar tr";

/// A system on which an ordinary user has everything but some programs and sources.
struct System(Toy);

impl System {
    fn new(os_release: &str, missing: &[&str]) -> System {
        let toy = Toy::new();
        toy.write("os-release", &format!("PRETTY_NAME='Toy OS'\n{os_release}\n"));
        toy.write("stand-in", include_str!("set_up.sh"));
        toy.write("libclang.so", "");
        let listed = include_str!("../../packages.txt").split_whitespace();
        let programs: Vec<_> = listed.filter_map(|word| word.strip_prefix("program:")).collect();
        toy.shell(&format!(
            "chmod +x stand-in; mkdir bin packages tmp
             for name in {} id rustc rustup micromamba sudo apt-get apt-config dpkg-deb dnf pacman; do
                 ln -sf ../stand-in bin/$name
             done
             for name in {REAL}; do ln -sf \"$(command -v $name)\" bin/; done
             for branch in 6.1 6.12 7.3; do touch packages/linux-source-$branch.tar.xz; done
             for name in {}; do rm -f bin/$name packages/$name.tar.xz; done",
            programs.join(" ").replace('|', " "),
            missing.join(" "),
        ));
        System(toy)
    }

    /// Tells the stand-ins what the package manager would do.
    fn with(self, name: &str, text: &str) -> System {
        self.0.write(name, text);
        self
    }

    fn set_up(&self, arguments: &str) -> Outcome {
        self.run(&mut self.script(arguments))
    }

    /// Without `PERFSIEVE`, so that cargo's stand-in is asked to compile the runner.
    fn set_up_with_cargo(&self, arguments: &str) -> Outcome {
        self.0.shell("ln -sf \"$PERFSIEVE\" runner");
        self.run(self.script(arguments).env_remove("PERFSIEVE"))
    }

    fn script(&self, arguments: &str) -> Command {
        let mut shell = self.0.command("/bin/sh");
        shell.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/set-up"));
        shell.args(arguments.split(' '));
        shell
    }

    fn doctor(&self) -> Outcome {
        self.run(&mut self.0.perfsieve(&["doctor"]))
    }

    fn run(&self, command: &mut Command) -> Outcome {
        let paths = [
            ("PATH", "bin"),
            ("TMPDIR", "tmp"),
            ("TOY", "."),
            ("LIBCLANG_PATH", "libclang.so"),
            ("PERFSIEVE_OS_RELEASE", "os-release"),
        ];
        let outcome =
            Outcome::of(command.envs(paths.map(|(name, path)| (name, self.0.path(path)))));
        assert_eq!(self.0.shell("ls -A tmp"), "");
        outcome
    }

    /// What was changed as root, and what cargo compiled.
    fn changes(&self) -> Vec<String> {
        self.0.actions()
    }
}

#[test]
fn set_up_runs_the_command_that_doctor_prints() {
    let dnf = "dnf install --assumeyes --setopt=install_weak_deps=0";
    let cases = [
        (DEBIAN_12, APT, "xz-utils pahole qemu-system-x86 linux-source-6.1", " shellcheck"),
        ("ID=mint\nID_LIKE='ubuntu debian'", APT, "xz-utils pahole qemu-system-x86", " shellcheck"),
        ("ID=fedora", dnf, "xz dwarves qemu-system-x86-core", " ShellCheck"),
        (
            "ID=arch",
            "pacman --sync --needed --noconfirm",
            "xz pahole qemu-system-x86",
            " shellcheck",
        ),
    ];
    for (os_release, install, main, test) in cases {
        let missing = ["xz", "pahole", "qemu-system-x86_64", "linux-source-6.1", "shellcheck"];
        let system = System::new(os_release, &missing);
        let report = system.doctor().expect(125).stdout;
        for (level, more) in [("main", ""), ("test", test)] {
            let command = format!("{install} {main}{more}");
            assert!(report.contains(&format!(" {command}\n")), "no {command:?} in:\n{report}");
            system.set_up(level).expect(0).says(&format!(": {main}{more}\n"));
            assert_eq!(system.changes().last(), Some(&command));
        }
    }
}

#[test]
fn a_bare_system_gets_a_linker_then_the_runner_then_the_rest() {
    let system = System::new(DEBIAN_12, &["gcc", "curl", "flex", "sparse"]).with("no-libc", "");
    system.set_up_with_cargo("test").expect(0);
    assert_eq!(
        system.changes(),
        [
            "apt-get update",
            &format!("{APT} gcc libc6-dev ca-certificates"),
            "cargo build --locked --package perfsieve",
            &format!("{APT} flex curl ca-certificates sparse"),
        ]
    );
}

#[test]
fn each_distribution_gets_its_own_c_library_for_the_linker() {
    for (id, package) in [("ubuntu", "libc6-dev"), ("fedora", "glibc-devel"), ("arch", "glibc")] {
        let system = System::new(&format!("ID={id}"), &[]).with("no-libc", "");
        system.set_up_with_cargo("main").expect(0).says(&format!(": {package}\n"));
        assert_eq!(system.changes().last().unwrap(), "cargo build --package perfsieve");
    }
}

#[test]
fn a_linker_that_cannot_be_installed_is_left_to_the_user() {
    let without_sudo = System::new(DEBIAN_12, &["sudo", "gcc"]);
    without_sudo.set_up_with_cargo("main").expect(125).says(&format!("{APT} gcc libc6-dev\n"));
    let unknown = System::new("ID=gentoo", &["gcc"]);
    unknown.set_up_with_cargo("main").expect(125).says("not of Toy OS").says("\n  gcc");
}

#[test]
fn a_runner_that_gives_no_answer_stops_set_up() {
    let system = System::new(DEBIAN_12, &["flex"]).with("broken-runner", "");
    system.set_up_with_cargo("main").expect(125).says("could not compile the runner");
    let absent = system.run(system.script("main").env("PERFSIEVE", "no/runner"));
    absent.expect(125).says("could not say what is missing");
    assert_eq!(system.changes(), ["cargo build --package perfsieve"]);
}

#[test]
fn packages_are_installed_without_a_usable_cache() {
    let system = System::new(DEBIAN_12, &["flex"]).with("cache", "a file");
    system.set_up("main").expect(0);
    assert_eq!(system.changes(), ["apt-get update", &format!("{APT} flex")]);
}

#[test]
fn make_installs_what_kselftests_need() {
    let system = System::new(DEBIAN_12, &["rsync"]);
    assert!(system.doctor().expect(125).stdout.starts_with("vm-test: missing\n  rsync "));
    system.set_up("main").expect(0).says(&format!("{APT} rsync\n"));
}

#[test]
fn an_optional_package_is_installed_if_it_can_be_and_fails_nothing() {
    let command = format!("{APT} bubblewrap\n");
    let system = System::new(DEBIAN_12, &["bwrap"]);
    let report = system.doctor().expect(0).stdout;
    assert!(report.contains("optional: missing\n  bwrap") && report.contains(&command), "{report}");
    system.set_up("main").expect(0);
    assert_eq!(system.changes(), ["apt-get update", command.trim()]);

    for system in [system.with("not-a-sudoer", ""), System::new(DEBIAN_12, &["bwrap", "sudo"])] {
        system.set_up("main").expect(0).says("going on without bubblewrap").says(&command);
    }
    System::new("ID=gentoo", &["bwrap"]).set_up("main").expect(0).says("\n  bwrap");
}

#[test]
fn actionlint_is_fetched_only_for_the_checks() {
    let system = System::new(DEBIAN_12, &["actionlint"]);
    assert_eq!(system.set_up("main").expect(0).stderr, "");
    system.set_up("test").expect(0).says("actionlint from conda-forge");
}

#[test]
fn needs_no_sudo_when_nothing_is_missing() {
    for os_release in [DEBIAN_12, "ID=gentoo"] {
        let system = System::new(os_release, &["sudo", "sparse"]);
        assert_eq!(system.set_up("main").expect(0).stderr, "");
        assert!(system.doctor().expect(0).stdout.starts_with("vm-test: nothing is missing\n"));
    }
}

#[test]
fn without_sudo_the_command_is_left_to_the_user() {
    let system = System::new(DEBIAN_12, &["sudo", "flex"]);
    system.set_up("main").expect(125).says(&format!("apt-get update && {APT} flex\n"));
}

#[test]
fn an_unknown_distribution_is_named_with_what_it_lacks() {
    let system = System::new("ID=gentoo", &["pahole"]);
    system.set_up("main").expect(125).says("not of Toy OS").says("pahole").says("generates BTF");
    let report = system.doctor().expect(125).stdout;
    assert!(report.contains("Install those yourself") && report.contains("Toy OS"), "{report}");
    assert_eq!(system.changes(), [""; 0]);
}

#[test]
fn each_upgrade_is_named_first() {
    let dnf = "Installing:\n flex x86_64 2.6 fedora 1 MiB\nUpgrading:\n glibc x86_64 2.42 updates 6 MiB\n   \
        replacing glibc x86_64 2.41 fedora 6 MiB\nInstalling dependencies:\n m4 x86_64 1.4 fedora 1 MiB\n";
    let cases = [
        (
            DEBIAN_12,
            "Inst libc6 [2.36-1] (2.36-2 D [amd64])\nInst m4 (1.4 D [amd64]) [a:amd64 ]\n",
            "libc6 2.36-1 -> 2.36-2",
        ),
        ("ID=fedora", dnf, "glibc"),
        ("ID=arch", "glibc\nm4\nflex\n", "glibc"),
    ];
    for (os_release, plan, upgrade) in cases {
        let system = System::new(os_release, &["flex"]).with("plan", plan);
        system.set_up("main").expect(0).says(&format!("installed packages:\n  {upgrade}\nRunning"));
    }
}

#[test]
fn only_a_package_that_would_remove_another_comes_from_backports() {
    let system = System::new(DEBIAN_12, &["flex", "qemu-system-x86_64"]).with("conflict", "");

    system.set_up("main").expect(0).says("qemu-system-x86 from bookworm-backports");

    let [update, ordinary, backported] = &system.changes()[..] else { panic!() };
    assert_eq!([update, ordinary], ["apt-get update", &format!("{APT} flex")]);
    assert!(backported.starts_with(APT), "{backported}");
    assert!(
        backported.ends_with("/apt.conf -t bookworm-backports qemu-system-x86"),
        "{backported}"
    );
}

#[test]
fn so_does_one_that_does_not_go_with_a_backported_library() {
    let system = System::new(DEBIAN_12, &["pahole"]).with("unmet", "");
    system.set_up("main").expect(0).says("pahole from bookworm-backports");
    assert!(system.changes()[1].ends_with(" -t bookworm-backports pahole"));
}

#[test]
fn nothing_is_installed_if_a_package_would_have_to_go() {
    let system = System::new(DEBIAN_12, &["flex", "qemu-system-x86_64"]).with("conflict", "always");
    system.set_up("main").expect(125).says("would remove: qemu-utils\n").says("qemu-system-x86");
    assert_eq!(system.changes(), ["apt-get update"]);
}

#[test]
fn dnf_may_not_replace_a_package_with_another() {
    let plan = "Installing:\n flex noarch 2.6 fedora 1 M\n     replacing  lex.noarch 1-1\n\
        Removing dependent packages:\n yacc noarch 1-1 @System 1 M\n";
    let system = System::new("ID=fedora", &["flex"]).with("plan", plan);
    system.set_up("main").expect(125).says("would remove: lex.noarch yacc");
    assert_eq!(system.changes(), [""; 0]);
}

#[test]
fn a_source_that_the_release_lacks_comes_from_another_suite_of_its_mirror() {
    let system = System::new(DEBIAN_13, &["linux-source-6.1", "linux-source-7.3"]);
    let report = system.doctor().expect(0).stdout;
    assert!(report.contains("unpacks linux-source-6.1 from Debian's bookworm"), "{report}");

    system.set_up("test-all").expect(0);

    // The stand-in's package holds the sources list with which it was downloaded.
    let list = |branch| {
        let path = system.0.path(&format!("cache/tools/sources/linux-source-{branch}.tar.xz"));
        let signed = "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ";
        fs::read_to_string(path).unwrap().trim().replace(signed, "")
    };
    assert_eq!(list("6.1"), "file:/own/ bookworm main\nfile:/own-security bookworm-security main");
    assert_eq!(list("7.3"), "file:/own/ trixie-backports main");
    assert_eq!(system.changes(), [""; 0]);
    assert_eq!(system.set_up("test-all").expect(0).stderr, "");
    assert!(!system.doctor().expect(0).stdout.contains(": missing"));
}

#[test]
fn a_damaged_source_package_leaves_nothing_behind() {
    let system = System::new(DEBIAN_13, &["linux-source-6.1"]).with("damaged", "");
    system.set_up("main").expect(0).says("linux-source-6.1 could not be unpacked");
    assert_eq!(system.0.shell("ls -A cache/tools/sources"), "");
}

#[test]
fn another_architecture_is_set_up_only_when_it_is_asked_for() {
    let system = System::new(DEBIAN_12, &["qemu-system-aarch64", "qemu-aarch64"]);
    assert_eq!(system.set_up("main").expect(0).stderr, "");
    system.doctor().expect(0);
    let doctor = || system.run(&mut system.0.perfsieve(&["doctor", "--arch", "arm64"]));
    let report = doctor().expect(125).stdout;
    assert!(report.contains("Rust for aarch64") && report.contains("a root folder"), "{report}");

    system.set_up("main arm64").expect(0).says("with rustup");

    assert_eq!(system.changes().last().unwrap(), &format!("{APT} qemu-system-arm qemu-user"));
    // The stand-in's library holds the command with which it was downloaded.
    let root = system.0.path("cache/tools/arm64/root");
    let download = fs::read_to_string(root.join("usr/lib/libz.so")).unwrap();
    assert!(download.contains("APT::Architecture=arm64 ") && download.contains(" busybox-static "));
    system.0.shell("ln -s ../stand-in bin/qemu-aarch64; ln -s ../stand-in bin/qemu-system-aarch64");
    doctor().expect(0);
    assert_eq!(system.set_up("main aarch64").expect(0).stderr, "");
}

#[test]
fn rust_comes_from_conda_forge_only_if_rustup_cannot_add_the_target() {
    let system = System::new(DEBIAN_12, &[]).with("offline", "");
    system.set_up("main arm64").expect(0).says("from conda-forge");
    system.run(&mut system.0.perfsieve(&["doctor", "--arch", "arm64"])).expect(0);

    let without = System::new(DEBIAN_12, &["micromamba"]).with("offline", "");
    without.set_up("main arm64").expect(125).says("rustup could not add it");
}

#[test]
fn a_root_that_the_user_names_is_used_or_refused() {
    let system = System::new(DEBIAN_12, &[]);
    let root = system.0.path("own root");
    let set_up = || system.run(system.script("main arm64").env("PERFSIEVE_ROOT_ARM64", &root));
    set_up().expect(125).says("own root, which has no folder `usr`");
    fs::create_dir_all(root.join("usr")).unwrap();
    set_up().expect(0);
    assert!(!system.0.path("cache/tools/arm64/root").exists());
}

#[test]
fn a_root_that_cannot_be_unpacked_is_left_to_the_user() {
    let system = System::new(DEBIAN_12, &[]).with("damaged", "");
    system.set_up("main arm64").expect(125).says("PERFSIEVE_ROOT_ARM64");
    assert_eq!(system.0.shell("ls -A cache/tools/arm64"), "");
    system.set_up("main riscv").expect(2).says("no architecture `riscv`");
}
