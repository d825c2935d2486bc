use super::*;
use crate::build::patches::Patch;

fn with_message(message: &str) -> String {
    let notes = "Topic: in the notes\n";
    encoded_mail("[PATCH] Topic: in the subject", "", &format!("{message}---\n{notes}{}", diff(1)))
}

#[test]
fn a_trailer_is_taken_from_the_message_alone() {
    let cases = [
        ("Why.\n\nTopic: gate \n", Some("gate"), "Why.\n"),
        ("Why.\n\nTopic: gate\nLink: x\n", Some("gate"), "Why.\n\nLink: x\n"),
        ("Topic: gate\n", Some("gate"), ""),
        ("See Topic: gate\n", None, "See Topic: gate\n"),
        ("", None, ""),
    ];
    for (message, topic, rest) in cases {
        let mut patch = Patch::parse("a", with_message(message).into_bytes()).unwrap();
        assert_eq!(patch.take_trailer("Topic:").as_deref(), topic);
        assert_eq!(String::from_utf8_lossy(patch.text()), with_message(rest));
    }
}
