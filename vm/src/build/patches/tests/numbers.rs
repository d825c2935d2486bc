//! The ways in which people number the parts of a series.

use super::*;
use crate::build::patches::tag::Tag;

/// `N` stands for the part's number, in a series of 3.
const FORMS: &[&str] = &[
    "[PATCH N of 3] a",
    "[list] [PATCH 0N of 03 V1] a",
    "[PATCH Nof3] a",
    "[PATCH N / 3] a",
    "[PATCHN/3] a",
    "[v1PATCHN/3] a",
    "[RFC,v1,N/3] a",
    "[RFC N/3; net] a",
    "[PATCH (N/3)] a",
    "[PATCH #N/3] a",
    "[PATCH_v1_N/3] a",
    "[PATCH v1-N/3] a",
    "[PATCH N/3v1] a",
    "[PATCH [net] N/3] a",
    "[PATCH][N/3] a",
    "[PATCH N/3 5.4/5.10] a",
    "[PATCH N/n] a",
    "[PATCH N/?] a",
    "[PATCH] (N/3) a",
    "[PATCH] N/3: a",
    "[PATCH] a (N of 3)",
    "[PATCH] a [N/3]",
];

fn mailbox(form: &str, numbers: &[usize]) -> Result<Series> {
    let part = |number: &usize| mail(&form.replace('N', &number.to_string()), &diff(*number));
    load_file(String::from_iter(numbers.iter().map(part)))
}

#[test]
fn each_form_gives_the_order_and_shows_a_lost_part() {
    let whole = load_file(diff(1) + &diff(2) + &diff(3)).unwrap().digest();
    for form in FORMS {
        assert_eq!(mailbox(form, &[2, 0, 3, 1]).unwrap().digest(), whole, "{form}");
        let error = format!("{:#}", mailbox(form, &[1, 3]).unwrap_err());
        assert!(error.contains("part 2/3 is missing"), "{form}: {error}");
    }
}

#[test]
fn a_version_is_found_wherever_it_is_glued() {
    for tag in [
        "PATCHv2 1/3",
        "v2PATCH1/3",
        "PATCH-V2",
        "PATCH 1/3v2",
        "PATCH_v2_1/3",
        "RFCv2",
        "PATCH(v2)",
    ] {
        assert_eq!(Tag::parse(&format!("[{tag}] a")).0.version, 2, "{tag}");
    }
    for tag in ["PATCH v6.1", "PATCH v4l2", "PATCH dev2", "PATCH for-v6", "PATCH nfs/v4"] {
        assert_eq!(Tag::parse(&format!("[{tag}] a")).0.version, 1, "{tag}");
    }
}

#[test]
fn releases_and_branches_are_no_parts() {
    for tag in ["5.4/5.10", "6.1/6.6", "for-6/7", "s390/31", "1.5/3", "2/3.4", "6/next"] {
        assert_eq!(Tag::parse(&format!("[PATCH {tag}] a")).0.part, None, "{tag}");
    }
}

#[test]
fn a_number_outside_the_tag_counts_only_if_every_patch_has_one() {
    let subjects = |first, second| {
        let series = load_file(mail(first, &diff(1)) + &mail(second, &diff(2))).unwrap();
        Vec::from_iter(series.patches().iter().map(|patch| patch.subject.clone()))
    };
    assert_eq!(subjects("[PATCH] a (2/3)", "[PATCH] b"), ["a (2/3)", "b"]);
    assert_eq!(subjects("[PATCH 1/2] a (2/2)", "[PATCH 2/2] b (1/2)"), ["a (2/2)", "b (1/2)"]);
}
