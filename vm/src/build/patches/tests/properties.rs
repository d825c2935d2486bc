//! Seeded properties of the parsers that are ours.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, PathBuf};

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::build::patches::order;
use crate::build::patches::series_file::SeriesFile;
use crate::build::patches::tag::{Part, Tag};
use crate::build::patches::{Diff, mail, path};

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(61), failure_persistence: None, ..Default::default() }
}

/// Lines that look like a diff's own syntax.
const TRICKY: &str =
    "(-- a/x|\\+\\+ b/x|@@ -1 \\+1 @@|diff --git a/x b/x|- |\\\\ x|\t|\r|[a-c ]){0,2}";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_hunk_keeps_any_content(lines in vec(("[-+ ]", TRICKY), 0..8)) {
        let count = |other| 1 + lines.iter().filter(|(sign, _)| sign != other).count();
        let body: String = lines.iter().map(|(sign, text)| format!("{sign}{text}\n")).collect();
        let text = format!(
            "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1,{} +1,{} @@\n x\n{body}",
            count("+"),
            count("-"),
        );
        let diff = Diff::parse(mail("[PATCH] a", &text).as_bytes(), None).unwrap();
        prop_assert_eq!(String::from_utf8(diff.text()).unwrap(), text);
    }

    #[test]
    fn a_damaged_diff_is_refused_or_stays_in_the_tree(
        edits in vec((any::<prop::sample::Index>(), 0..4usize, "(\\.\\./|/|\n|\"|\\\\| |[-+@0-9]){0,2}"), 1..4),
    ) {
        let mut text = diff(1);
        for (place, length, insert) in edits {
            let start = place.index(text.len() - length);
            text.replace_range(start..start + length, &insert);
        }
        if let Ok(diff) = Diff::parse(text.as_bytes(), None) {
            let mut parts = diff.paths().flat_map(Path::components);
            prop_assert!(parts.all(|part| matches!(part, Component::Normal(_))));
            prop_assert_eq!(Diff::parse(&diff.text(), None).unwrap(), diff.clone());
        }
    }

    #[test]
    fn any_name_survives_quoting(name in vec(1..=255u8, 1..12)) {
        let quoted = path::quote("", &PathBuf::from(OsString::from_vec(name.clone())));
        prop_assert_eq!(path::unquote(quoted.as_bytes()), name);
    }

    #[test]
    fn a_tag_is_found_among_other_words(
        start in "(\\[list\\] )?\\[(RFC |RESEND )?PATCH( bpf-next | 6\\.1\\.y | |)",
        (version, number, total) in (1..20usize, 0..99usize, 1..99usize),
    ) {
        let subject = format!("{start}v{version} {number:02}/{total}] perf: Keep a[1/2]");
        let (tag, rest) = Tag::parse(&subject);
        prop_assert_eq!((tag.version, tag.part), (version, Some(Part { number, total })));
        prop_assert_eq!((tag.is_reply, rest), (false, "perf: Keep a[1/2]"));
        let reply = format!("RE: {subject}");
        prop_assert!(Tag::parse(&reply).0.is_reply);
    }

    #[test]
    fn mails_in_any_order_are_the_whole_series_or_refused(numbers in vec(0..=3usize, 2..9)) {
        let read = |n: &usize| {
            let text = mail(&format!("[PATCH {n}/3] {n}"), &diff(*n));
            mail::read("name", text.into(), None).unwrap()
        };
        let arranged = order::arrange(numbers.iter().flat_map(read).collect(), &mut Vec::new()).ok();
        let subjects = arranged.map(|all| all.into_iter().map(|patch| patch.subject).collect());
        let is_whole = (1..=3).all(|number| numbers.contains(&number));
        prop_assert_eq!(subjects, is_whole.then(|| "123".to_owned()));
    }

    #[test]
    fn comments_and_spaces_in_a_series_file_change_nothing(
        names in btree_set("([a-z]{1,3}/)?[a-z][a-z#-]{0,5}\\.patch", 0..5),
        before in "(\n|#[a-z. ]{0,5}\n|[ \t]){0,3}",
        after in "( -p1)?([ \t]#[a-z #]{0,5})?[ \t]{0,2}\r?\n",
    ) {
        let text: String = names.iter().map(|name| format!("{before}{name}{after}")).collect();
        let entries = SeriesFile::parse(&text).unwrap().entries;
        prop_assert!(entries.iter().map(|entry| &entry.name).eq(&names));
    }
}
