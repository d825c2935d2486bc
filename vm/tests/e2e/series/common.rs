//! Two series that store some of their patches once, in `common/`.

use super::*;

const LTS: &str = "# base: 6.1.7\n# Alpha.\nalpha/0001-one.patch\ncommon/alpha/Add-x.patch\n\
    alpha/0003-Build-x.patch\ncommon/alpha/Add-y.patch\n\
    # Beta.\ncommon/beta/Extend-x.patch\nbeta/0002-three.patch\n";
const MAINLINE: &str = "# base: 7.3.8\nfixes/0001-fix.patch\n# Alpha.\ncommon/alpha/Add-x.patch # x\n\
    alpha/0002-Build-x.patch\ncommon/alpha/Add-y.patch\nalpha/0004-Build-y.patch\n\
    # Beta.\ncommon/beta/Extend-x.patch\n";

/// The file has the numbers 1 to 30.
pub(super) fn add(file: &str) -> String {
    let lines = String::from_iter((1..=30).map(|number| format!("+{number}\n")));
    format!("--- /dev/null\n+++ b/{file}\n@@ -0,0 +1,30 @@\n{lines}")
}

pub(super) fn spell_in(file: &str, number: usize, word: &str) -> String {
    spell(number, word).replace("/lines", &format!("/{file}"))
}

fn two_bases() -> Toy {
    let toy = Toy::new();
    toy.write_source(".gitignore", "*.o\n!/lines\n!/x\n");
    toy.write_source("lines", &String::from_iter((1..=30).map(|number| format!("{number}\n"))));
    let toy = toy.checkout();
    toy.shell("cd patches; rm -r sample mainline/sample; ln -s ../common mainline/common");
    toy.write("patches/series", LTS);
    toy.write("patches/mainline/series", MAINLINE);
    for (day, (name, subject, diff)) in (1..).zip([
        ("alpha/0001-one", "one", spell(5, "five")),
        ("common/alpha/Add-x", "Add x", add("x")),
        ("alpha/0003-Build-x", "Build x", spell(15, "x")),
        ("common/alpha/Add-y", "Add y", add("y")),
        ("common/beta/Extend-x", "Extend x", spell_in("x", 25, "more")),
        ("beta/0002-three", "three", spell(25, "twenty-five")),
        ("mainline/fixes/0001-fix", "fix", spell(5, "fixed")),
        ("mainline/alpha/0002-Build-x", "Build x", spell(10, "x")),
        ("mainline/alpha/0004-Build-y", "Build y", spell(20, "y")),
    ]) {
        toy.write(&format!("patches/{name}.patch"), &mail(subject, day, &diff));
    }
    toy
}

fn run(toy: &Toy, arguments: &str) -> Outcome {
    let words = arguments.split(' ').map(|word| if word == "TREE" { Toy::TREE } else { word });
    Outcome::of(toy.perfsieve(&["series"]).args(words))
}

/// Runs `script` in the base's `series edit` tree.
fn edit(toy: &Toy, base: &str, script: &str) {
    let tree = run(toy, &format!("edit --base {base}")).expect(0).stdout;
    toy.shell(&format!("cd {tree}{GIT_HELPERS}{script}"));
}

/// A list's lines without the base, the comments' text or `.patch`, once its series has been built.
fn list(toy: &Toy, folder: &str) -> String {
    Outcome::of(&mut toy.build(folder)).image();
    let listed = toy.shell("cd patches; (cat series; sed '/^common/!s,^,mainline/,' mainline/series) | grep -o '^[^#]*patch' | sort -u");
    assert_eq!(toy.shell("cd patches; find * -type f ! -name series | sort"), listed);
    toy.shell(&format!("sed '1d; s/.patch//; s/^# .*/#/' {folder}/series | paste -s -d ' '"))
}

#[test]
fn an_edit_without_a_change_rewrites_nothing_on_either_base() {
    let toy = two_bases();
    let before = stored(&toy);
    for base in ["lts", "mainline"] {
        edit(&toy, base, "");
        assert_eq!(run(&toy, &format!("refresh --base {base}")).expect(0).stdout, "");
    }
    assert_eq!(stored(&toy), before);
}

#[test]
fn a_topic_is_exported_with_its_common_patches_and_its_letter() {
    let toy = two_bases();
    toy.write("patches/mainline/beta/cover-letter.txt", "All about beta\n");
    let names = run(&toy, "export lts --topic alpha").expect(0).stdout;
    assert_eq!(names.lines().count(), 5, "{names}");
    run(&toy, "export out --base mainline").expect(0);
    assert_eq!(toy.shell("ls out"), "alpha\nbeta\nfixes\n");
    toy.shell("grep -q 'All about beta' out/beta/0000-*; test -f out/beta/0001-Extend-x.patch");
}

#[test]
fn a_changed_common_patch_is_saved_for_both_without_the_others_source() {
    let toy = two_bases();
    toy.shell("rm packages/*6.1*");
    edit(&toy, "mainline", "at 2; sed -i s/^5$/mended/ x; amend; git rebase --continue");
    let saved = run(&toy, "refresh --base mainline").expect(0).says("series for Linux 6.1.7 too");
    assert_eq!(saved.stdout, "updated common/alpha/Add-x.patch\nupdated series\n");
    assert!(read(&toy, "patches/common/alpha/Add-x.patch").contains("\n+mended\n"));
    assert_eq!(
        [read(&toy, "patches/series"), read(&toy, "patches/mainline/series")],
        [LTS, MAINLINE]
    );
    assert!(toy.path("patches/mainline/common").is_symlink());
}

#[test]
fn a_new_subject_or_topic_renames_the_file_in_both_lists() {
    let toy = two_bases();
    let long = "A subject that is so long that a file name has no room for";
    edit(
        &toy,
        "lts",
        &format!(
            "at 2; git commit -q --amend -m '{long} x'; git rebase --continue
             at 4; git commit -q --amend -m '{long} y'; git rebase --continue"
        ),
    );
    run(&toy, "refresh").expect(0);
    let slug = "common/alpha/A-subject-that-is-so-long-that-a-file-name-has-no-ro";
    assert_eq!(
        list(&toy, "patches/mainline"),
        format!(
            "fixes/0001-fix # {slug} # x alpha/0002-Build-x {slug}-2 alpha/0004-Build-y # common/beta/Extend-x\n"
        )
    );
    assert_eq!(run(&toy, "refresh").expect(0).stdout, "");

    edit(
        &toy,
        "lts",
        "at 4; git commit -q --amend -m y -m 'Series-topic: beta'; git rebase --continue",
    );
    run(&toy, "refresh").expect(0);
    let end = "alpha/0003-Build-y # common/beta/y common/beta/Extend-x\n";
    assert!(list(&toy, "patches/mainline").ends_with(end));
}

#[test]
fn a_common_patch_is_dropped_split_and_reordered_on_both() {
    for (script, expected) in [
        ("todo 4d", "common/alpha/Add-x # x alpha/0002-Build-x alpha/0003-Build-y"),
        (
            "todo '2{h;d};3{H;d};4G'",
            "common/alpha/Add-y common/alpha/Add-x # x alpha/0003-Build-x alpha/0004-Build-y",
        ),
        (
            "at 2; sed -i 1d x; amend; sed -i '1i 1' x; git commit -qam Rest; git rebase --continue",
            "common/alpha/Add-x # x common/alpha/Rest alpha/0003-Build-x common/alpha/Add-y \
             alpha/0005-Build-y",
        ),
    ] {
        let toy = two_bases();
        edit(&toy, "lts", script);
        run(&toy, "refresh").expect(0);
        let expected = format!("fixes/0001-fix # {expected} # common/beta/Extend-x\n");
        assert_eq!(list(&toy, "patches/mainline"), expected);
        edit(&toy, "mainline", "test $(wc -l <x) = 30");
        assert_eq!(run(&toy, "refresh --base mainline").expect(0).stdout, "");
    }
}

#[test]
fn a_new_patch_is_common_if_it_touches_only_common_or_new_files_in_a_topic_of_both() {
    let toy = two_bases();
    edit(
        &toy,
        "mainline",
        "new() { echo a >>$1; git add $1; git commit -qm $1 -m \"$2\"; }
         at 1; new fix-test; git rebase --continue
         new y; new lines; new apart 'Series-common: no'; new z 'Series-topic: gamma'",
    );
    let changes = run(&toy, "refresh --base mainline").expect(0).stdout;
    assert!(
        changes.ends_with("renamed ../beta/0003-three.patch\nupdated ../series\n"),
        "{changes}"
    );
    let ours = list(&toy, "patches/mainline");
    assert!(ours.starts_with("fixes/0001-fix fixes/0002-fix-test #"), "{ours}");
    assert!(
        ours.ends_with("common/beta/y beta/0003-lines beta/0004-apart common/gamma/z\n"),
        "{ours}"
    );
    let end = "# common/beta/Extend-x common/beta/y beta/0003-three common/gamma/z\n";
    assert!(list(&toy, "patches").ends_with(end));
    assert!(!stored(&toy).contains("Series-"));
}

#[test]
fn nothing_is_saved_if_the_other_series_would_not_apply() {
    let toy = two_bases();
    toy.write(
        "patches/mainline/alpha/0004-Build-y.patch",
        &mail("Build y", 9, &spell_in("y", 5, "7.3")),
    );
    toy.write_source("taken", "upstream\n");
    toy.set_release("7.3.8");
    toy.shell(&format!("tar cJf packages/linux-source-7.3.tar.xz '{}'", Toy::TREE));
    let before = stored(&toy);
    for (script, patch, fault) in [
        ("todo 4d", "mainline/alpha/0004-Build-y.patch", "y: No such file"),
        (
            "echo a >taken; git add taken; git commit -qm New",
            "common/beta/New.patch",
            "taken: already exists",
        ),
        (
            "at 4; sed -i s/^6$/six/ y; amend; git rebase --continue",
            "mainline/alpha/0004-Build-y.patch",
            "y: hunk 1 failed",
        ),
    ] {
        run(&toy, "edit --restart").expect(0);
        edit(&toy, "lts", script);
        let refused = run(&toy, "refresh").expect(125).says(fault).says("Series-common: no");
        refused.says(&format!("{patch} would no longer apply in the series for Linux 7.3.8"));
        assert_eq!(stored(&toy), before);
    }

    edit(&toy, "mainline", "todo 5d");
    run(&toy, "refresh --base mainline").expect(0);
    run(&toy, "refresh").expect(0);
    assert!(read(&toy, "patches/common/alpha/Add-y.patch").contains("+six"));
}

#[test]
fn a_commit_that_mixes_common_and_upstream_files_is_saved_only_if_it_is_kept_apart() {
    for (change, cause) in [
        ("at 4; echo a >>lines; amend", "\"Add y\" is common to all bases, but touches lines"),
        ("todo 4s/^pick/fixup/; at 3", "\"Build x\" is for this base only, but touches y"),
    ] {
        let toy = two_bases();
        let (before, add_y) = (stored(&toy), read(&toy, "patches/common/alpha/Add-y.patch"));
        edit(
            &toy,
            "lts",
            &format!("{change}; git log -1 --format=%s >../subject; git rebase --continue"),
        );
        run(&toy, "refresh").expect(2).says(cause);
        assert_eq!(stored(&toy), before);

        edit(
            &toy,
            "lts",
            "subject=$(cat ../subject); at \"/$subject/\"
             git commit -q --amend -m \"$subject\" -m 'Series-common: no'; git rebase --continue",
        );
        run(&toy, "refresh").expect(0).says("\"Add y\" is common no longer");
        assert!(list(&toy, "patches/mainline").contains(" alpha/0003-Add-y alpha/0004-Build-y "));
        assert_eq!(read(&toy, "patches/mainline/alpha/0003-Add-y.patch"), add_y);
    }
}

#[test]
fn a_stale_tree_of_the_other_base_cannot_undo_a_change() {
    let toy = two_bases();
    edit(&toy, "mainline", "at 3; sed -i s/^x$/mine/ lines; amend; git rebase --continue");
    edit(&toy, "lts", "at 2; sed -i s/^5$/mended/ x; amend; git rebase --continue");
    run(&toy, "refresh").expect(0);
    let saved = stored(&toy);
    run(&toy, "refresh --base mainline").expect(2).says("--base mainline --keep-work");
    run(&toy, "edit --base mainline").expect(125).says("--keep-work");
    assert_eq!(stored(&toy), saved);

    run(&toy, "edit --base mainline --keep-work").expect(0);
    edit(&toy, "mainline", "git rebase -qi --autosquash base; grep -q mended x");
    let changes = run(&toy, "refresh --base mainline").expect(0).stdout;
    assert_eq!(changes, "updated alpha/0002-Build-x.patch\nupdated series\n");
}

#[test]
fn a_release_that_has_a_common_patch_takes_it_from_its_own_series_only() {
    let toy = two_bases();
    let add_x = read(&toy, "patches/common/alpha/Add-x.patch");
    toy.set_release("7.3.9");
    toy.in_tree("cp lines x");
    run(&toy, "rebase --kernel-src TREE").expect(0).says("7.3.9 already has \"Add x\"");
    assert_eq!(read(&toy, "patches/alpha/0002-Add-x.patch"), add_x);
    assert_eq!(read(&toy, "patches/series"), LTS.replace("common/alpha/Add-x", "alpha/0002-Add-x"));
    assert!(!list(&toy, "patches/mainline").contains("Add-x"));

    // The patch that extends the file is upstream's business now, once it has to change.
    let extend_x = read(&toy, "patches/common/beta/Extend-x.patch");
    toy.set_release("7.3.10");
    toy.in_tree("sed -i s/^25$/theirs/ x");
    run(&toy, "rebase --kernel-src TREE").expect(125).says("Extend-x.patch conflicts");
    in_tree(&toy, "git checkout --theirs x; git add x; git rebase --continue");
    run(&toy, "refresh --kernel-src TREE").expect(0).says("common no longer");
    assert_eq!(read(&toy, "patches/beta/0001-Extend-x.patch"), extend_x);
    assert!(read(&toy, "patches/mainline/beta/0001-Extend-x.patch").contains("-theirs"));
}

#[test]
fn a_file_that_cannot_be_written_leaves_both_series_as_they_were() {
    let toy = two_bases();
    toy.write("patches/mainline/beta", "in the way of the folder\n");
    let before = stored(&toy);
    edit(
        &toy,
        "lts",
        "at 5; git commit -q --amend -m 'Extend x' -m 'Series-common: no'; git rebase --continue",
    );
    run(&toy, "refresh").expect(125).says("cannot write");
    assert_eq!(stored(&toy), before);
}
