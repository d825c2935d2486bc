//! Every form of the series gives the same tree.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use flate2::write::GzEncoder;

use super::*;
use crate::build::patches::git::Git;
use crate::host::process;

#[track_caller]
fn assert_is_the_series(series: Result<Series>) {
    let series = series.unwrap();
    assert_eq!(series.digest(), load_file(diff(1) + &diff(2)).unwrap().digest());
    assert_eq!(read(apply(&series, CORE).unwrap().path(), "kernel/core.c"), PATCHED_CORE);
}

fn base64(text: &str) -> String {
    let input = folder(&[("text", text)]);
    process::text(Command::new("base64").arg(input.path().join("text"))).unwrap()
}

#[test]
fn folder_with_a_series_file() {
    let list = "\u{feff}# base: 6.1.1\r\n\r\n  z/first one.patch  # why\r\n#off.patch\r\na/2.patch -p1\r\n";
    let files = [("series", list.into()), ("z/first one.patch", part(1)), ("a/2.patch", diff(2))];
    let series = load_folder(&files).unwrap();
    let topics: Vec<_> = series.patches().iter().map(|patch| patch.topic()).collect();
    assert_eq!(topics, [Some("z"), Some("a")]);
    assert_eq!(series.moved_base_note("6.1.1"), None);
    assert!(series.moved_base_note("6.1.2").unwrap().contains("6.1.1"));
    assert_is_the_series(Ok(series));
}

#[test]
fn folder_without_a_series_file() {
    assert_is_the_series(load_folder(&[
        ("0000-cover-letter.patch", mail("[PATCH v2 0/2] All", "")),
        ("b.eml", part(1)),
        ("a.txt", part(2)),
        ("a.txt~", part(2).replace("= 3", "= 4")),
        ("README", "Read me.\n".into()),
    ]));
    assert_is_the_series(load_folder(&[("9-a.diff", diff(1)), ("10-b.diff", diff(2))]));
}

#[test]
fn mailbox_out_of_order_with_cover_letter_replies_and_copies() {
    let cover = mail("[RFC PATCH bpf-next v2 0/2] All", &diff(7));
    let reply = mail("Re: [PATCH v1 1/2] core: Step 1", &diff(8));
    let series = load_file([reply, part(2), cover, part(1), part(2)].concat());
    let names: Vec<_> = series.as_ref().unwrap().patches().iter().map(|p| &p.name[..]).collect();
    assert_eq!(names, ["0001-core-Step-1.patch", "0002-core-Step-2.patch"]);
    assert_is_the_series(series);
}

#[test]
fn mailbox_as_programs_save_it() {
    let mailbox = part(2) + &part(1);
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(mailbox.as_bytes()).unwrap();
    assert_is_the_series(load_file(gzip.finish().unwrap()));
    assert_is_the_series(load_file(mailbox.replace('\n', "\r\n")));
    assert_is_the_series(load_file(mailbox.replace('\n', "\r")));
    assert_is_the_series(load_file(mailbox.replace("\n \n", "\n\n")));
    assert_is_the_series(load_file(format!("\u{feff}\n{mailbox}")));
    assert_is_the_series(load_file(mailbox.split_once('\n').unwrap().1));
    let utf16 = format!("\u{feff}{mailbox}");
    assert_is_the_series(load_file(Vec::from_iter(
        utf16.encode_utf16().flat_map(u16::to_le_bytes),
    )));
}

#[test]
fn encoded_mails() {
    let printable = diff(1).replace('=', "=3D").replace('\t', "=09").replace("core(", "co=\nre(");
    let first = encoded_mail(
        "=?UTF-8?q?=5BPATCH=201/2=5D=20caf=C3=A9?=",
        "Content-Transfer-Encoding: quoted-printable\n",
        &format!("Why.\n---\n{printable}"),
    );
    let encoded = base64(&format!("Why.\n---\n{}", diff(2)).replace('\n', "\r\n"));
    let second = encoded_mail("[PATCH\n 2/2] b", "content-transfer-encoding: BASE64\n", &encoded);
    let series = load_file(second + &first);
    let patches = series.as_ref().unwrap().patches();
    let message = patches[1].message().unwrap();
    assert_eq!(patches[0].subject, "café");
    assert_eq!((message.author.unwrap().as_str(), message.body.as_str()), ("A Tester", "Why."));
    assert_is_the_series(series);
}

#[test]
fn attached_patch() {
    let body = format!(
        "--cut\nContent-Type: text/plain\n\nSee attached.\n--cut\nContent-Type: text/x-patch\n\
         Content-Transfer-Encoding: base64\n\n{}\n--cut--\n",
        base64(&(diff(1) + &diff(2)))
    );
    let headers = "Content-Type: multipart/mixed;\n boundary=\"cut\"\n";
    assert_is_the_series(load_file(encoded_mail("A fix", headers, &body)));
}

#[test]
fn plain_diffs_with_and_without_a_prefix() {
    for (old, new) in [
        ("linux.orig/kernel/core.c\t2024-01-01 10:00:00", "linux/kernel/core.c\t2024-01-02"),
        ("kernel/core.c.orig", "kernel/core.c"),
        ("./kernel/core.c", "./kernel/core.c.new"),
    ] {
        let plain =
            |step| format!("--- {old}\n+++ {new}\n@@{}", diff(step).split_once("@@").unwrap().1);
        assert_is_the_series(load_file(plain(1) + &plain(2)));
    }
}

#[test]
fn one_part_of_a_series_is_one_patch() {
    assert_eq!(load_file(part(2)).unwrap().patches()[0].subject, "core: Step 2");
}

#[test]
fn all_that_git_can_say_in_a_diff() {
    let before = [("old name", CORE), ("gone", "x\n"), ("run", "y\n"), ("dos", "a\r\nb\r\n")];
    let tree = folder(&before);
    let git = |arguments: &str| Git::in_repository(tree.path()).args(arguments.split(' ')).run();
    git("init -q").and_then(|_| git("add -A")).unwrap();
    let base = String::from_utf8(git("write-tree").unwrap()).unwrap();
    let after = [("né\"w", CORE), ("blob", "\0\x01"), ("empty", ""), ("dos", "a\r\nc")];
    after.iter().for_each(|(name, text)| fs::write(tree.path().join(name), text).unwrap());
    ["old name", "gone"].iter().for_each(|name| fs::remove_file(tree.path().join(name)).unwrap());
    fs::set_permissions(tree.path().join("run"), fs::Permissions::from_mode(0o755)).unwrap();
    git("add -A").unwrap();

    let series =
        load_file(git(&format!("diff --cached --binary {}", base.trim())).unwrap()).unwrap();
    let patched = series.apply_to_copy(folder(&before).path(), "6.1.2").unwrap();

    after.iter().for_each(|(name, text)| assert_eq!(read(patched.path(), name), *text));
    assert_eq!(fs::read_dir(patched.path()).unwrap().count(), 5);
    assert_eq!(series.touched_paths().len(), 7);
    assert_ne!(patched.path().join("run").metadata().unwrap().permissions().mode() & 0o100, 0);
}

#[test]
fn git_applies_below_another_repository_too() {
    let outer = folder(&[("inner/kernel/core.c", CORE)]);
    Git::in_repository(outer.path()).args(["init", "-q"]).run().unwrap();
    let inner = outer.path().join("inner");
    Git::outside_repository(&inner).arg("apply").input(diff(1) + &diff(2)).run().unwrap();
    assert_eq!(read(&inner, "kernel/core.c"), PATCHED_CORE);
}

#[test]
fn a_digest_sees_only_the_selected_changes() {
    let series = load_file(part(1) + &part(2).replace("kernel/", "tools/")).unwrap();
    let kernel = |series: &Series| series.digest_of(|path| path.starts_with("kernel"));
    assert_eq!(kernel(&series), kernel(&series.prefix(1)));
    assert_ne!(kernel(&series), kernel(&series.prefix(0)));
    assert_ne!(series.digest(), series.prefix(1).digest());
}

#[test]
fn mailbox_with_unix_separators_and_dos_mails() {
    let dos = |mail: String| mail.replace('\n', "\r\n").replacen("\r\n", "\n", 1);
    assert_is_the_series(load_file(dos(part(1)) + &dos(part(2))));
    assert_is_the_series(load_file(dos(mail("[PATCH] a", &(diff(1) + &diff(2))))));
}

#[test]
fn bytes_that_are_not_utf8_reach_the_patched_file() {
    let diff = b"--- /dev/null\n+++ b/kernel/name.c\n@@ -0,0 +1 @@\n+caf\xe9 \xef\xbb\xbf\xff\n";
    for mark in ["", "\u{feff}"] {
        let tree = apply(&load_file([mark.as_bytes(), diff].concat()).unwrap(), CORE).unwrap();
        let created = fs::read(tree.path().join("kernel/name.c")).unwrap();
        assert_eq!(created, b"caf\xe9 \xef\xbb\xbf\xff\n");
    }
}
