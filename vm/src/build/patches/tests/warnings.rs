//! Input that may have lost a patch, but may also be meant, loads with a warning.

use super::*;

fn warnings(files: &[(&str, String)]) -> String {
    let mut reader = crate::build::patches::input::Reader::default();
    Series::read(folder(files).path(), &mut reader).unwrap();
    reader.warnings.join("\n")
}

fn unnumbered(step: usize) -> String {
    mail(&format!("[PATCH] core: Step {step}"), &diff(step))
}

#[test]
fn a_patch_mail_without_a_diff() {
    let with = |subject| [unnumbered(1), mail(subject, ""), unnumbered(2)].concat();
    assert_eq!(warnings(&[("a.mbox", with("[PATCH] b"))]), "\"b\" holds no diff, and is left out");
    assert_eq!(warnings(&[("a.mbox", with("Re: [PATCH] b"))]), "");
    assert_eq!(warnings(&[("a.mbox", with("A question"))]), "");
}

#[test]
fn numbers_that_the_files_skip() {
    let with = |first, second| warnings(&[(first, unnumbered(1)), (second, unnumbered(2))]);
    assert!(with("0002-a.patch", "0003-b.patch").starts_with("no file is numbered 0001;"));
    assert!(with("0001-a.patch", "0006-b.patch").starts_with("no file is numbered 0002 to 0005;"));
    assert_eq!(with("0001-a.patch", "0002-b.patch"), "");
    assert_eq!(with("0010-a.patch", "0020-b.patch"), "");
    assert_eq!(with("20240101-a.patch", "20240301-b.patch"), "");
}

#[test]
fn a_file_that_is_not_compressed_with_gzip() {
    let with = |name| [("0001-a.patch", diff(1)), (name, "BZh9".to_owned())];
    for name in ["0002-b.patch.xz", "0002-b.patch.zst", "0002-b.diff.bz2"] {
        let error = format!("{:#}", load_folder(&with(name)).unwrap_err());
        assert!(error.contains(name) && error.contains("unpack it"), "{error}");
    }
    assert!(warnings(&with("old.mbox.xz")).starts_with("old.mbox.xz is left out"));
    assert_eq!(warnings(&with("0001-a.patch.xz")), "");
    assert_eq!(warnings(&with("linux.tar.xz")), "");
}

#[test]
fn a_diffstat_with_more_files_than_the_diff() {
    let with =
        |stat: &str| warnings(&[("a.patch", mail("[PATCH] a", &(stat.to_owned() + &diff(1))))]);
    assert!(with(" 2 files changed, 2 insertions(+)\n\n").contains("2 files, but its diff has 1"));
    assert_eq!(with(" 1 file changed, 1 insertion(+)\n\n"), "");
}

#[test]
fn mails_of_robots_in_a_thread() {
    let tip = mail("[tip: perf/core] core: Step 1", &diff(5));
    let robot = mail("[PATCH] core: Fix warnings", &diff(6));
    let thread = [part(1), tip.clone(), part(2), robot].concat();
    assert_eq!(
        load_file(&thread).unwrap().digest(),
        load_file(part(1) + &part(2)).unwrap().digest()
    );
    let said = warnings(&[("a.mbox", thread)]);
    assert!(said.contains("\"core: Step 1\"") && said.contains("\"core: Fix warnings\""), "{said}");
    let lone = mail("[PATCH v2] core: Step 1", &diff(1));
    assert_eq!(load_file(lone + &tip).unwrap().digest(), load_file(diff(1)).unwrap().digest());
}

#[test]
fn a_mailbox_whose_first_line_is_damaged() {
    let mailbox = (part(1) + &part(2)).replacen(' ', "\u{a0}", 1);
    assert!(warnings(&[("a.mbox", mailbox)]).contains("is read as one plain diff"));
}

#[test]
fn a_diff_in_the_commit_message() {
    let quoting = mail("[PATCH] a", &diff(1)).replace("Why.\n", &diff(7));
    let said = warnings(&[("a.patch", quoting)]);
    assert_eq!(said, "\"a\" quotes a diff in its message, which is not applied");
}
