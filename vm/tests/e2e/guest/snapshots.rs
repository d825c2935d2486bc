//! A guest that starts from a snapshot cannot be told from one that has booted, but by its speed.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use rstest::rstest;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Run, assert_holds};
use crate::toy::Outcome;

/// Where the cache keeps what is finished.
static STORE: LazyLock<PathBuf> = LazyLock::new(|| {
    let perf = Outcome::of(super::perfsieve().args(["build", "perf"])).image();
    perf.ancestors().find(|it| it.ends_with("store")).unwrap().to_owned()
});

pub const RESTORED: &str = "the boot above is that of a snapshot";

const TCG: [&str; 2] = ["--accel", "tcg"];

/// A run whose kernel has a command line, and so a snapshot, that no other test's has.
struct Own(Run);

impl Own {
    fn new() -> Own {
        Own(Run::new())
    }

    fn mark(&self) -> String {
        format!("test.mark={}", self.0.path("").display().to_string().replace([' ', ','], ""))
    }

    fn command(&self, subcommand: &str) -> Command {
        let _ = fs::remove_dir_all(self.0.path("run"));
        let mut command = self.0.command(subcommand);
        command.args(["--append", &self.mark()]);
        command
    }

    /// The script's output, and whether its guest came from a snapshot.
    fn shell(&self, options: &[&str], script: &str) -> (String, bool) {
        let outcome = Outcome::of(self.command("vm-run").args(options).args(["sh", "-ec", script]));
        (outcome.expect(0).stdout, self.0.read("run/console.log").contains(RESTORED))
    }

    fn snapshots(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&*STORE).unwrap().map(|entry| entry.unwrap().path());
        let is_own = |entry: &PathBuf| {
            fs::read_to_string(entry.join("record")).is_ok_and(|it| it.contains(&self.mark()))
        };
        entries.filter(is_own).collect()
    }
}

impl Drop for Own {
    fn drop(&mut self) {
        self.snapshots().iter().for_each(|entry| drop(fs::remove_dir_all(entry)));
    }
}

#[test]
#[ignore = "boots a guest"]
fn only_a_run_on_the_same_machine_starts_from_the_snapshot_and_only_if_it_may() {
    let own = Own::new();
    let is_restored = |options: &[&str]| own.shell(options, "true").1;
    assert!(!is_restored(&["--fresh-boot"]) && own.snapshots().is_empty());
    assert_eq!(
        [&[][..], &[], &["--fresh-boot"], &["--disk", "1M"]].map(is_restored),
        [false, true, false, false]
    );
    assert_eq!(own.shell(&["--cpus", "1"], "nproc"), ("1\n".to_owned(), false));
    assert_eq!(own.shell(&[], "nproc"), ("2\n".to_owned(), true));
    assert_holds(&own.0.read("run/console.log"), "Linux version");
}

#[test]
#[ignore = "boots a guest"]
fn the_warm_up_leaves_no_process_and_pins_no_job() {
    let own = Own::new();
    let script = "grep Cpus_allowed_list /proc/1/status /proc/self/status
        cat /proc/[0-9]*/cmdline 2>/dev/null | grep -Eac 'do-[n]othing|stand-[b]y' || :";
    let booted = own.shell(&["--fresh-boot"], script).0;
    assert_holds(&booted, "/proc/self/status:Cpus_allowed_list:\t0-1\n0\n");
    for is_restored in [false, true] {
        assert_eq!(own.shell(&[], script), (booted.clone(), is_restored));
    }
}

#[test]
#[ignore = "boots a guest"]
fn the_clock_and_the_random_numbers_are_fresh() {
    let own = Own::new();
    let script = "od -An -N16 -tx8 /dev/urandom; cat /proc/sys/kernel/random/boot_id; date +%s";
    let (first, _) = own.shell(&[], script);
    // The snapshot must grow older than the clock's resolution can hide.
    std::thread::sleep(Duration::from_secs(3));
    let before = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let [(second, true), (third, true)] = [(); 2].map(|()| own.shell(&[], script)) else {
        panic!("a guest was booted");
    };

    for (one, other) in [(&first, &second), (&second, &third)] {
        one.lines().zip(other.lines()).take(2).for_each(|(one, other)| assert_ne!(one, other));
    }
    assert!(second.lines().last().unwrap().parse::<u64>().unwrap() >= before, "{second}");
}

#[test]
#[ignore = "boots a guest"]
fn the_guest_has_this_runs_files_and_none_of_the_snapshots() {
    let own = Own::new();
    let in_folder = |script| {
        Outcome::of(Command::new("sh").args(["-ec", script]).current_dir(own.0.path(""))).expect(0)
    };
    let listing = "cd /d; find . | sort | xargs stat -c '%N %a'; cat same changed";
    in_folder(
        "mkdir -p d/gone d/turns; cd d; echo 1 | tee same changed gone/a turns/a mode; ln -s same link",
    );
    own.shell(&["--copy", "d:/d"], "echo written by a job >/d/same");
    in_folder(
        "cd d; rm -r gone turns; echo 2 | tee changed turns new; chmod 700 mode; ln -sf new link",
    );

    let (restored, is_restored) = own.shell(&["--copy", "d:/d"], listing);

    assert!(is_restored && restored.ends_with("1\n2\n"), "{restored}");
    assert_eq!(restored, own.shell(&["--copy", "d:/d", "--fresh-boot"], listing).0);
}

#[test]
#[ignore = "boots a guest"]
fn files_date_from_this_run_however_they_reached_the_guest() {
    let own = Own::new();
    own.0.write("d/kept", "");
    own.shell(&["--copy", "d:/d"], "true");
    // The snapshot must grow older than the clock's resolution can hide.
    std::thread::sleep(Duration::from_secs(3));
    own.0.write("d/new", "");

    let script = "stat -c %Y /d /d/kept /d/new /init /tmp /dev/shm /var/tmp /etc/passwd";
    for (flags, from_snapshot) in [(&[][..], true), (&["--fresh-boot"], false)] {
        let before = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let options = [&["--copy", "d:/d"], flags].concat();
        let (times, is_restored) = own.shell(&options, script);
        let times = Vec::from_iter(times.lines().map(|time| time.parse::<u64>().unwrap()));

        assert_eq!((is_restored, &times[..]), (from_snapshot, &[times[0]; 8][..]));
        assert!(times[0] >= before - 1, "{times:?} is before {before}");
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_folder_that_the_kernel_itself_makes_outlives_the_files_of_the_snapshot() {
    let own = Own::new();
    fs::write(own.0.path("f"), "").unwrap();
    own.shell(&["--copy", "f:/root/f"], "true");
    assert_eq!(own.shell(&[], "find /root"), ("/root\n".to_owned(), true));
}

#[test]
#[ignore = "boots a guest"]
fn a_copy_to_where_init_adds_its_own_files_is_as_after_a_boot_and_leaves_no_trace() {
    let own = Own::new();
    own.0.write("f", "copied\n");
    let script = "find /etc /mnt /run /tmp /var | sort | xargs stat -c '%N %a %F'
        cat /etc/passwd; grep -c ' /tmp ' /proc/mounts || :";
    let (plain, _) = own.shell(&[], script);
    for copy in ["f:/etc/passwd", "f:/etc/mtab", "f:/var/run/f", "f:/tmp/f"] {
        let booted = own.shell(&["--copy", copy, "--fresh-boot"], script).0;
        assert_eq!(own.shell(&["--copy", copy], script).0, booted, "{copy}");
        assert_eq!(own.shell(&[], script), (plain.clone(), true), "{copy}");
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_boot_that_is_too_slow_for_this_run_is_not_skipped() {
    let own = Own::new();
    own.shell(&[], "true");
    let path = own.snapshots()[0].join("record");
    let text = fs::read_to_string(&path).unwrap();
    let mut record: Value = serde_json::from_str(text.split_once('\n').unwrap().1).unwrap();
    record["boot_time"]["secs"] = 1000.into();
    let record = record.to_string();
    fs::write(path, format!("{:x}\n{record}", Sha256::digest(&record))).unwrap();

    let is_restored = |seconds| own.shell(&["--boot-timeout", seconds], "true").1;

    assert_eq!(["1001", "999"].map(is_restored), [true, false]);
}

#[test]
#[ignore = "boots a guest"]
fn the_hosts_files_are_as_they_are_now() {
    let own = Own::new();
    for (text, is_restored) in [("old", false), ("new", true)] {
        fs::write(own.0.path("note"), text).unwrap();
        assert_eq!(own.shell(&["--root", "host"], "cat note"), (text.to_owned(), is_restored));
    }
}

#[rstest]
#[case::a_flipped_bit("state", |bytes: &mut Vec<u8>| { let at = bytes.len() / 2; bytes[at] ^= 1 })]
#[case::cut_short("state", |bytes: &mut Vec<u8>| bytes.truncate(bytes.len() / 2))]
#[case::an_edited_record("record", |bytes: &mut Vec<u8>| bytes.push(b' '))]
#[ignore = "boots a guest"]
fn a_damaged_snapshot_is_taken_anew(#[case] file: &str, #[case] damage: fn(&mut Vec<u8>)) {
    let own = Own::new();
    own.shell(&[], "true");
    let path = own.snapshots()[0].join(file);
    let mut bytes = fs::read(&path).unwrap();
    damage(&mut bytes);
    fs::write(path, bytes).unwrap();

    assert_eq!([(); 2].map(|()| own.shell(&[], "true").1), [false, true]);
}

/// Takes an emulated guest's snapshot, and gives its file of memory if the cache can have one.
fn saved_memory(own: &Own) -> Option<PathBuf> {
    own.shell(&TCG, "true");
    let kind = Outcome::of(Command::new("stat").args(["-f", "-c", "%T"]).arg(&*STORE)).expect(0);
    let has_holes = ["ext2/ext3", "xfs", "btrfs", "overlayfs"].contains(&kind.stdout.trim());
    let memory = own.snapshots()[0].join("memory");
    assert_eq!(memory.exists(), has_holes, "on {}", kind.stdout);
    has_holes.then_some(memory)
}

#[test]
#[ignore = "boots a guest"]
fn a_guest_maps_the_saved_memory_and_leaves_it_as_it_was() {
    let own = Own::new();
    let Some(memory) = saved_memory(&own) else { return };
    let sizes = || [&memory, &memory.with_file_name("state")].map(|it| it.metadata().unwrap());
    let sizes = || sizes().map(|file| (file.blocks() * 512) >> 20);

    let script = "ls /tmp; yes | head -c 20000000 >/tmp/y; wc -c </tmp/y";
    for _ in 0..2 {
        assert_eq!(own.shell(&TCG, script), ("20000000\n".to_owned(), true));
    }

    assert!(matches!(sizes(), [30..200, 0]), "{:?} MiB", sizes());
}

#[test]
#[ignore = "boots a guest"]
fn a_large_guest_reads_its_memory_in() {
    let own = Own::new();
    assert_eq!([(); 2].map(|()| own.shell(&["--memory", "1025"], "true").1), [false, true]);
    assert!(!own.snapshots()[0].join("memory").exists());
}

#[rstest]
#[case::a_stray_byte(|file: &File| file.write_all_at(&[1], 256 << 20))]
#[case::a_lost_page(|file: &File| file.write_all_at(&[0; 4096], 16 << 20))]
#[case::cut_short(|file: &File| file.set_len(511 << 20))]
#[ignore = "boots a guest"]
fn damaged_memory_is_saved_anew(#[case] damage: fn(&File) -> std::io::Result<()>) {
    let own = Own::new();
    let Some(memory) = saved_memory(&own) else { return };
    damage(&File::options().write(true).open(memory).unwrap()).unwrap();

    assert_eq!([(); 2].map(|()| own.shell(&TCG, "true").1), [false, true]);
}

#[test]
#[ignore = "boots a guest"]
fn after_a_crash_the_next_test_starts_from_the_snapshot() {
    let own = Own::new();
    Outcome::of(own.command("vm-test").args([
        "--suite",
        "faults",
        "kernel_that::panics",
        "survivor",
    ]))
    .expect(1);
    assert_eq!(own.0.outcomes(), ["kernel_that::panics fail panic", "survivor pass"]);
    assert_eq!(own.0.read("run/console.log").matches(RESTORED).count(), 1);
}

#[test]
#[ignore = "boots a guest"]
fn a_fault_of_the_boot_is_reported_each_time() {
    let own = Own::new();
    for _ in 0..2 {
        let mut command = own.command("vm-run");
        command.args(["--append", "lkdtm.cpoint_name=DIRECT lkdtm.cpoint_type=WARNING", "true"]);
        Outcome::of(&mut command).expect(1).says("during boot: WARNING: ");
    }
}
