//! `series edit --keep-work`: unsaved work, under which the patch files have changed.

use super::common::{add, spell_in};
use super::*;

const LOG: &str = "git log --reverse --format=%s base.. | paste -s -d '|'";

fn work(toy: &Toy, script: &str) -> String {
    in_tree(toy, &format!("{GIT_HELPERS}{script}"))
}

/// A tree with `script`'s work in it. Its state file has the fields that earlier releases wrote.
fn toy_with_work(script: &str) -> Toy {
    let toy = toy_with_series();
    toy.write_source(".gitignore", "!/lines\n");
    toy.write("patches/alpha/0002-two.patch", &mail("two", 2, &(spell(15, "fifteen") + &add("x"))));
    series(&toy, "edit").expect(0);
    let keys =
        in_tree(&toy, "grep -o '\"[a-z_]*\":' .git/perfsieve/state.json | tr -d '\":' | xargs");
    assert_eq!(keys, "release source_digest base_commit fingerprint saved_commit\n");
    work(&toy, script);
    toy
}

/// Other patches that give the same files in the end.
fn recut(toy: &Toy) {
    toy.shell("rm patches/alpha/0002-two.patch");
    toy.write("patches/common/alpha/Add-x.patch", &mail("Add x", 4, &add("x")));
    toy.write("patches/alpha/0003-Build-x.patch", &mail("Build x", 5, &spell(15, "fifteen")));
    let names = "common/alpha/Add-x.patch\nalpha/0003-Build-x.patch";
    toy.write("patches/series", &LIST.replace("alpha/0002-two.patch", names));
}

#[test]
fn new_amended_and_uncommitted_work_is_saved_onto_a_recut_series() {
    let toy = toy_with_work(
        "at 1; sed -i s/^1$/amended/ lines; amend
         echo a >between; git add between; git commit -qm Between; git rebase --continue
         at 3; sed -i s/^9$/nine/ x; amend; git rebase --continue
         git commit -q --amend -m 'Three, reworded'
         echo b >>x; git commit -qam New -m 'Its reason.' --author 'Me <me@example.org>'
         echo dirty >>lines; echo untracked >notes",
    );
    let look = || in_tree(&toy, "git status -s; cat lines x between notes");
    let before = look();
    recut(&toy);
    series(&toy, "edit").expect(125).says("--keep-work");
    series(&toy, "refresh").expect(2).says("--keep-work");
    assert_eq!(look(), before);

    series(&toy, "edit --keep-work").expect(0).says("on the branch unsaved-").says("--autosquash");
    assert_eq!(look(), before);
    assert_eq!(
        in_tree(&toy, LOG),
        "one|Add x|Build x|three|fixup! one|Between|fixup! two|amend! three|New\n"
    );
    assert_eq!(in_tree(&toy, "git log -1 --format=%an:%b"), "Me:Its reason.\n\n");

    work(&toy, "git commit -qam Dirty; git rebase -qi --autosquash base");
    series(&toy, "refresh").expect(2).says("fixup! two");
    work(&toy, "at '/fixup! two/'; git commit -q --amend --fixup :/^Add; git rebase --continue");
    work(&toy, "git rebase -qi --autosquash base");
    series(&toy, "refresh").expect(0);
    let files = in_tree(&toy, "git rev-parse HEAD^{tree}");
    toy.shell("rm -rf cache/edit");
    series(&toy, "edit").expect(0);
    assert_eq!(in_tree(&toy, "git rev-parse HEAD^{tree}"), files);
    assert_eq!(in_tree(&toy, LOG), "one|Add x|Build x|Three, reworded|Between|New|Dirty\n");
}

#[test]
fn dropped_patches_and_changes_that_later_patches_overlap_are_kept() {
    let overlap =
        "at 1; sed -i s/^14$/early/ lines; git commit -qam Early; git rebase --continue || :
        git checkout --theirs lines; sed -i s/^14$/early/ lines; git add -A; git rebase --continue";
    for (script, on_top) in [
        ("todo 1d", "Revert \"one\""),
        ("todo 3d; echo a >>x; git commit -qam New", "Revert \"three\"|New"),
        (overlap, "Early"),
    ] {
        let toy = toy_with_work(script);
        let files = in_tree(&toy, "git rev-parse HEAD^{tree}");
        recut(&toy);
        series(&toy, "edit --keep-work").expect(0);
        assert_eq!(in_tree(&toy, "git rev-parse HEAD^{tree}"), files);
        assert_eq!(in_tree(&toy, LOG), format!("one|Add x|Build x|three|{on_top}\n"));
    }
}

#[test]
fn a_conflict_can_be_aborted_without_losing_either_side() {
    let toy = toy_with_work("sed -i s/^5$/mine/ x; git commit -qam Mine; echo dirty >>lines");
    toy.write("patches/beta/0001-three.patch", &mail("three", 3, &spell_in("x", 5, "pulled")));
    let stopped = series(&toy, "edit --keep-work").expect(125).says("x is unmerged");
    stopped.says("git cherry-pick --continue").says("Uncommitted changes");
    in_tree(&toy, "git cherry-pick --abort");
    assert_eq!(series(&toy, "refresh").expect(0).stdout, "");
    in_tree(&toy, "git switch -q $(git branch --list 'unsaved-*'); grep mine x; grep dirty lines");
}

#[test]
fn work_that_cannot_be_kept_is_left_as_it_is() {
    for (script, cause) in [
        ("todo '1{h;d};2G'", "in a new order"),
        ("git switch -qc mine; echo a >>x; git commit -qam Mine", "not on the branch"),
    ] {
        let toy = toy_with_work(script);
        let look = || in_tree(&toy, "git show-ref --head; cat .git/perfsieve/state.json");
        let before = look();
        recut(&toy);
        series(&toy, "edit --keep-work").expect(125).says(cause);
        assert_eq!(look(), before);
    }
}
