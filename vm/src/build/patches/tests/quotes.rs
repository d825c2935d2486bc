//! A diff that a message only quotes is never applied.

use super::*;
use crate::build::patches::Patch;

const AID: &str = "diff --git a/lib/aid.c b/lib/aid.c\nnew file mode 100644\n\
    --- /dev/null\n+++ b/lib/aid.c\n@@ -0,0 +1 @@\n+sleep\n";
const STAT: &str = " kernel/core.c | 2 +-\n 1 file changed, 1 insertion(+), 1 deletion(-)\n\n";
const SIGN_OFF: &str = "Signed-off-by: A Tester <tester@example.org>\n";

fn as_mail(body: &str) -> String {
    encoded_mail("[PATCH] a", "", body)
}

fn as_printable(body: &str) -> String {
    let encoding = "Content-Transfer-Encoding: quoted-printable\n";
    encoded_mail("[PATCH] a", encoding, &body.replace('=', "=3D").replace(" \n", "=20\n"))
}

#[track_caller]
fn assert_holds(text: String, diffs: String) {
    let series = load_file(&text).unwrap_or_else(|error| panic!("{error:#} in:\n{text}"));
    assert_eq!(series.digest(), load_file(diffs).unwrap().digest(), "{text}");
}

#[test]
fn wherever_it_stands_and_however_the_message_ends() {
    let own = diff(1);
    let plain_aid = "Index: lib/aid.c\n--- a/lib/aid.c\n+++ b/lib/aid.c\n@@ -1 +1 @@\n-a\n+b\n";
    for aid in [AID, plain_aid] {
        for body in [
            format!("Try:\n\n{aid}\n---\n{own}"),
            format!("Try:\n\n{aid}---\n{STAT}{own}"),
            format!("Try:\n\n{aid}\n{SIGN_OFF}\n{own}"),
            format!("Try:\n\n{aid}\n-- >8 --\nWhy.\n\n{own}"),
            format!("Try:\n---\n{aid}\nand:\n{aid}\n---\n{STAT}{own}"),
            format!("Why.\n---\nv2: drop this:\n{aid}\n{STAT}{own}"),
            format!("Why.\n---\n{STAT}Tested with:\n{aid}\nThe patch:\n{own}"),
            format!("Why.\n---\n{STAT}{own}\nTested with:\n{aid}"),
            format!("Why.\n---\n{STAT}{own}-- \n2.39.2\n\n{aid}"),
            format!("Why.\n---\n{own}\nInterdiff against v1:\n{aid}"),
        ] {
            for text in [as_mail(&body), as_printable(&body), body] {
                assert_holds(text, diff(1));
            }
        }
    }
}

#[test]
fn even_if_it_is_torn_or_touches_the_same_file_or_has_a_diffstat() {
    let torn = diff(7).replace(" \treturn a;\n }\n", "[...]\n");
    let bare_hunk = "@@ -1,2 +1,2 @@\n a\n-b\n+c\n".to_owned();
    for quote in [torn, bare_hunk, diff(7), format!("---\n{STAT}{}", diff(7))] {
        assert_holds(as_mail(&format!("Was:\n{quote}\n{SIGN_OFF}---\n{STAT}{}", diff(1))), diff(1));
    }
}

#[test]
fn it_stays_in_the_message_where_git_am_skips_it() {
    let body = format!("Try:\n\n{AID}\n{SIGN_OFF}---\n{STAT}{}", diff(1));
    for text in [as_mail(&body), as_printable(&body)] {
        let patch = Patch::parse("a", text.into()).unwrap();
        let message = patch.message().unwrap().body;
        assert!(
            message.contains("\n  +sleep\n") && message.ends_with(SIGN_OFF.trim()),
            "{message}"
        );
        let mail = String::from_utf8(patch.to_mail().unwrap()).unwrap();
        assert_eq!(mail.matches("\ndiff --git").count(), 1, "{mail}");
    }
}

#[test]
fn a_mail_that_does_not_show_which_diff_is_meant_is_refused() {
    for body in [
        format!("Try:\n{AID}\nThe fix:\n{}", diff(1)),
        format!("Why.\n---\n{}\nOr else:\n{AID}", diff(1)),
        format!("Why.\n---\n{STAT}{}\nOr else:\n{}", diff(1), diff(7)),
    ] {
        let error = format!("{:#}", load_file(as_mail(&body)).unwrap_err());
        assert!(error.contains("which of them the message only quotes"), "{error}");
    }
}

#[test]
fn no_diff_of_a_patch_is_taken_for_a_quotation() {
    let both = diff(1) + &diff(2);
    let described = |step| format!("Step {step}.\n\n{SIGN_OFF}---\n{STAT}{}\n", diff(step));
    assert_holds(described(1) + &described(2), both.clone());
    assert_holds(format!("First:\n{}\nSecond:\n{}", diff(1), diff(2)), both.clone());
    let headed = |step| format!("Subject: Step {step}\n\n{}", described(step));
    assert_holds(headed(1) + &headed(2), both);

    // The diffstat is stale, and a hunk removes a line of two dashes.
    let rule =
        "Index: b\n=====\n--- a/b\n+++ b/b\n@@ -1,2 +1 @@\n---\n x\n\\ No newline at end of file\n";
    let binary = "diff --git a/c b/c\nindex 1..2 100644\nGIT binary patch\nliteral 1\nIcmZQz000310RR91\n\n\
        literal 0\nHcmV?d00001\n\n";
    let all = format!("{rule}Only in b: c\n{binary}{AID}\n{}", diff(1));
    assert_eq!(load_file(as_mail(&format!("---\n{STAT}{all}"))).unwrap().touched_paths().len(), 4);
}
