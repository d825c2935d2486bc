//! What is in a guest, and what passes between it and the host.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::SystemTime;

use super::{Run, SERIES_KERNEL, assert_holds, kernel, perfsieve};
use crate::toy::Outcome;

/// Without the series, so that the work tree stays close to the other kernels that tests build.
static MODULAR_KERNEL: LazyLock<PathBuf> = LazyLock::new(|| {
    let options = "--patches none --set CONFIG_TEST_UDELAY=m --set CONFIG_BINFMT_MISC=m";
    kernel("MODULAR", &Vec::from_iter(options.split(' ')))
});

impl Run {
    pub(super) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub(super) fn write_script(&self, name: &str, text: &str) {
        self.write(name, text);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub(super) fn shell(&self, options: &[&str], script: &str) -> Outcome {
        Outcome::of(self.command("vm-run").args(options).args(["--", "sh", "-ec", script]))
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_guest_has_loopback_users_the_date_and_a_script_s_interpreter() {
    let run = Run::new();
    run.write_script("direct", "#!/bin/bash\necho ${BASH_VERSION:+direct}\n");
    run.write_script("searched", "#!/usr/bin/env -S bash -e\necho ${BASH_VERSION:+searched}\n");
    run.write_script("folder/unused", "#!/no/such/shell\n");
    let script = "./direct; searched; id -un; ping -qc1 localhost >&2
        test -d /run -a -d /dev/shm -a -c /dev/pts/ptmx; date +%s";
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();

    let before = now();
    let outcome =
        run.shell(&["--copy", "direct", "--copy", "searched", "--copy", "folder"], script);

    let outcome = outcome.expect(0);
    let date = outcome.stdout.strip_prefix("direct\nsearched\nroot\n").expect(&outcome.stdout);
    assert!((before - 60..now() + 60).contains(&date.trim().parse().unwrap()), "{date}");
    outcome.says("folder/unused will not run");
}

#[test]
#[ignore = "boots a guest"]
fn under_the_host_s_root_only_a_share_is_written() {
    use_the_host_s_root("qemu");
}

#[test]
#[ignore = "boots a guest"]
fn under_the_host_s_root_only_a_share_is_written_with_virtme_ng_in_a_namespace() {
    crate::namespace::require();
    use_the_host_s_root("virtme-ng");
}

fn use_the_host_s_root(backend: &str) {
    let run = Run::new();
    run.write("kept", "old\n");
    run.write("shared, it's/in", "shared\n");
    run.write_script("mine", "#!/bin/bash\necho mine\n");
    let options = [
        ["--backend", backend],
        ["--root", "host"],
        ["--share", "shared, it's"],
        ["--copy", "mine:/opt/perfsieve-test/uname"],
        ["--fetch", "kept:fetched"],
        ["--disk", "1M"],
    ];
    let script = "pwd; cat kept shared*/in /sys/block/vda/size; uname; ls --version >&2
        echo new >kept; echo new >made; rm mine; cd shared*; echo out >out";

    let outcome = run.shell(options.as_flattened(), script).expect(0);

    let folder = run.folder.path().canonicalize().unwrap();
    assert_eq!(outcome.stdout, format!("{}\nold\nshared\n2048\nmine\n", folder.display()));
    let files = ["kept", "fetched", "shared, it's/out"].map(|name| run.read(name));
    assert_eq!(files, ["old\n", "new\n", "out\n"]);
    assert!(run.path("mine").exists() && !run.path("made").exists());
}

#[test]
#[ignore = "boots a guest"]
fn files_come_back_whole_and_a_missing_one_is_named() {
    let run = Run::new();
    let content = Vec::from_iter((0..200_000_u32).map(|index| (index % 251) as u8));
    run.write("input", &content);
    let options = "--copy input --fetch missing --fetch results --fetch /proc/version:about/";
    let script = "mkdir -p results/empty; cp input 'results/a, b'; cd results
        ln -s 'a, b' near; ln -s /etc far; mkfifo pipe";

    let outcome = run.shell(&Vec::from_iter(options.split(' ')), script).expect(125);

    outcome.says("cannot fetch \"missing\": No such file").says("left out \"results/far\"");
    assert!(fs::read(run.path("results/near")).unwrap() == content);
    assert!(run.path("results/empty").is_dir() && !run.path("results/far").is_symlink());
    assert_holds(&run.read("about/version"), "Linux version");
}

#[test]
#[ignore = "boots a guest"]
fn disks_come_in_order_and_only_one_marked_rw_is_written() {
    let run = Run::new();
    let disk = |start: &str| format!("{start:4096}");
    run.write("a, b:c", disk("one"));
    run.write("written", disk("two"));
    let options = ["--disk", "a, b:c", "--disk", "written,rw", "--disk", "1G"];
    let script = "head -qc3 /dev/vda /dev/vdb; cat /sys/block/vdc/size
        for disk in /dev/vd?; do printf new >$disk; done; head -c3 /dev/vda";

    assert_eq!(run.shell(&options, script).expect(0).stdout, "onetwo2097152\nnew");
    assert_eq!([run.read("a, b:c"), run.read("written")], [disk("one"), disk("new")]);
}

#[test]
#[ignore = "boots a guest"]
fn qemu_takes_the_user_s_arguments() {
    let options = ["--qemu-arg", "-device", "--qemu-arg", "pci-testdev"];
    let outcome = Run::new().shell(&options, "cat /sys/bus/pci/devices/*/vendor").expect(0);
    assert_holds(&outcome.stdout, "0x1b36");
}

#[test]
#[ignore = "builds a kernel with modules"]
fn modules_load_by_name_and_at_the_kernel_s_request() {
    let built = MODULAR_KERNEL.with_file_name("modules/kernel");
    let script = "modprobe test_udelay; mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
        cut -d' ' -f1 /proc/modules";
    for options in [
        ["--root", "initramfs"],
        ["--root", "host"],
        ["--backend", "virtme-ng"],
        ["--modules", built.to_str().unwrap()],
    ] {
        let outcome = Run::on(&MODULAR_KERNEL).shell(&options, script).expect(0);
        assert_eq!(outcome.stdout, "binfmt_misc\ntest_udelay\n", "{options:?}");
    }
}

#[test]
#[ignore = "needs a kernel and the guest's init"]
fn a_guest_that_cannot_be_made_is_a_wrong_call() {
    for (options, complaint) in [
        ("--copy script", "its interpreter no-such-shell is not installed"),
        ("--share missing", "cannot share missing"),
        ("--share script", "Not a directory"),
        ("--share .:/proc", "needs /proc for itself"),
        ("--share .:/bin", "would hide /bin/"),
        ("--share .:/a --share .:/a", "another folder is at /a"),
        ("--fetch a:script/b", "script is not a folder"),
        ("--disk missing,rw", "cannot use missing as a disk"),
        ("--disk 0", "--disk takes a size"),
        ("--modules missing", "cannot read missing"),
        ("--modules .", "holds no module"),
    ] {
        let run = Run::new();
        run.write_script("script", "#!/usr/bin/env no-such-shell\n");
        run.shell(&Vec::from_iter(options.split(' ')), "true").expect(2).says(complaint);
    }
}

#[test]
#[ignore = "needs a kernel and the guest's init"]
fn an_image_that_lacks_a_driver_is_refused() {
    for (config, complaint) in [
        ("CONFIG_64BIT=y\n", "--disk needs CONFIG_VIRTIO_BLK, which bzImage was built without"),
        ("CONFIG_VIRTIO_BLK=m\n", "name a folder that holds it with --modules"),
    ] {
        let run = Run::new();
        fs::copy(&*SERIES_KERNEL, run.path("bzImage")).unwrap();
        run.write("config", config);
        let mut command = perfsieve();
        command.args(["vm-run", "--disk", "1M", "--kernel-image"]).arg(run.path("bzImage"));
        Outcome::of(command.arg("true")).expect(2).says(complaint);
    }
}
