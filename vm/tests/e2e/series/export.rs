//! `series export`.

use super::*;

#[test]
fn plain_git_am_applies_the_mails_to_a_pristine_tree() {
    let toy = toy_with_series();
    toy.write("patches/cover-letter.txt", "Spell numbers\n\nThey read better.\n");
    series(&toy, "export out --signoff").expect(2).says("user.name");
    toy.shell("git config --global user.name Sender; git config --global user.email s@example.org");
    let names = series(&toy, "export out --signoff --reroll 2").expect(0).stdout;
    let expected =
        "out/0000-cover-letter.patch out/0001-one.patch out/0002-two.patch out/0003-three.patch";
    assert!(names.lines().eq(expected.split(' ')), "{names}");

    let cover = read(&toy, "out/0000-cover-letter.patch");
    for part in [
        "[PATCH v2 0/3] Spell numbers",
        "They read better.",
        "Base: Linux 6.1.7",
        " lines | 6 +++---",
    ] {
        assert!(cover.contains(part), "no {part:?} in:\n{cover}");
    }
    assert!(!cover.contains("***") && !cover.contains("series prove"), "{cover}");
    assert!(read(&toy, "out/0002-two.patch").contains("---\nv2: a note on two\n"));
    let applied = toy.shell(&format!(
        "cp -r '{}' git; cd git; git init -q; git add -Af; git commit -qm base; \
         git am -q ../out/000[1-3]*; grep '[a-z]' lines; git log -1 --format='%an%n%B'",
        Toy::TREE
    ));
    let commit = "Zoë Tester\nthree\n\nWhy three.\n\nSigned-off-by: Sender <s@example.org>\n\n";
    assert_eq!(applied, format!("five\nfifteen\ntwenty-five\n{commit}"));
    assert_eq!(
        Outcome::of(&mut toy.build("out")).image(),
        Outcome::of(&mut toy.build("patches")).image()
    );
    series(&toy, "export out").expect(2).says("export to a new folder");
}

#[test]
fn one_topic_names_what_comes_before_it() {
    let toy = toy_with_series();
    series(&toy, "export out --topic gamma").expect(2).says("the series has alpha, beta");
    series(&toy, "export out --topic beta").expect(0);
    assert_eq!(toy.shell("ls out"), "0000-cover-letter.patch\n0001-three.patch\n");
    assert!(read(&toy, "out/0000-cover-letter.patch").contains("come first:\n\n  one\n  two\n"));
    let mail = read(&toy, "out/0001-three.patch");
    assert!(mail.contains("[PATCH 1/1] three") && !mail.contains("Signed-off-by"), "{mail}");
}

#[test]
fn the_introduction_is_found_beside_the_list_in_any_encoding() {
    let toy = toy_with_series();
    write_utf16(&toy, "patches/cover-letter.txt", "Spell numbers\n\nNaïve.\nShort.\n");
    for (folder, patches) in [("a", "patches"), ("b", "patches/series")] {
        series(&toy, &format!("export {folder} --patches {patches}")).expect(0);
        let cover = read(&toy, &format!("{folder}/0000-cover-letter.patch"));
        assert!(cover.contains("0/3] Spell numbers\n") && cover.contains("\nNaïve.\nShort.\n"));
        assert_eq!(cover.matches("\nContent-Type: text/plain; charset=UTF-8\n").count(), 1);
    }
}
