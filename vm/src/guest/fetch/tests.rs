use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use perfsieve_protocol::file_transfer::Piece;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Fetch, Receiver};
use crate::host::named_files::{NamedFiles, Usage};

/// Sends `pieces` for `--fetch results:FOLDER/out`. Gives the messages, and whether all arrived.
fn receive(folder: &TempDir, pieces: impl IntoIterator<Item = Piece>) -> (Vec<String>, bool) {
    let fetch = fetch_beside(folder, &[]);
    (send(&fetch, pieces), fetch.take_shortfall().is_none())
}

/// One guest's whole transfer. Gives the messages.
fn send(fetch: &Fetch, pieces: impl IntoIterator<Item = Piece>) -> Vec<String> {
    let mut receiver = Receiver::new(vec![fetch.clone()]);
    let pieces = [Piece::Start(0)].into_iter().chain(pieces).chain([Piece::End]);
    pieces.flat_map(|piece| receiver.take(&piece.to_bytes().unwrap())).collect()
}

/// `--fetch results:FOLDER/out`, in a command with these inputs.
fn fetch_beside(folder: &TempDir, inputs: &[&str]) -> Fetch {
    let mut fetches = [Fetch::parse(format!("results:{}/out", folder.path().display()).as_ref())];
    let mut files = NamedFiles::default();
    files.add("--copy", Usage::Input, inputs.iter().map(|name| folder.path().join(name)));
    Fetch::protect(&mut fetches, files).unwrap();
    fetches[0].clone()
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

fn file(path: &str) -> Vec<Piece> {
    file_with(path, "new")
}

fn file_with(path: &str, text: &str) -> Vec<Piece> {
    let start = Piece::File { path: path.into(), mode: 0o4755 };
    vec![start, Piece::Data(text.into()), Piece::EndOfFile]
}

fn link(path: &str, target: &str) -> Vec<Piece> {
    vec![Piece::Link { path: path.into(), target: target.into() }]
}

fn folder(path: &str) -> Vec<Piece> {
    vec![Piece::Folder(path.into())]
}

fn listing(folder: &TempDir) -> Vec<String> {
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().flatten();
    entries.map(|it| it.path().strip_prefix(folder).unwrap().display().to_string()).collect()
}

#[test]
fn the_destination_defaults_to_the_name_in_the_current_folder() {
    for (argument, host) in [("/a/b", "b"), ("a/b:c", "c"), ("a/b:c/", "c/b"), ("a:b:./", "./a:b")]
    {
        assert_eq!(Fetch::parse(argument.as_ref()).host, Path::new(host));
    }
    for argument in ["/", ":a", "a:/dev/null", "a:/dev/null/b"] {
        assert!(Fetch::parse(argument.as_ref()).check().is_err(), "{argument}");
    }
}

#[test]
fn no_name_or_link_of_the_guest_s_leads_out_of_the_destination() {
    let top = TempDir::new().unwrap();
    let absolute = top.path().join("absolute").display().to_string();
    let pieces = [
        folder(""),
        folder("a"),
        file("../up"),
        file(&absolute),
        link("", "."),
        link("root", &absolute),
        link("up", ".."),
        link("a/top", ".."),
        link("above", "a/top/.."),
        file("a/top/through"),
    ];
    let (messages, has_arrived) = receive(&top, pieces.concat());
    assert_eq!(listing(&top), ["out", "out/a", "out/a/top"]);
    assert_eq!((messages.len(), has_arrived), (7, false), "{messages:#?}");
}

#[test]
fn a_link_that_is_in_the_destination_already_is_not_followed() {
    let top = TempDir::new().unwrap();
    let path = |name| top.path().join(name);
    fs::create_dir(path("out")).unwrap();
    fs::write(path("precious"), "old").unwrap();
    symlink("../precious", path("out/file")).unwrap();
    symlink("..", path("out/up")).unwrap();

    receive(&top, [folder(""), file("file"), folder("up"), file("up/precious")].concat());

    assert_eq!(fs::read_to_string(path("precious")).unwrap(), "old");
    assert_eq!(fs::read_to_string(path("out/file")).unwrap(), "new");
    assert_eq!(path("out/file").metadata().unwrap().permissions().mode() & 0o7100, 0o100);
}

#[test]
fn a_file_that_breaks_off_leaves_the_older_one() {
    let top = TempDir::new().unwrap();
    fs::write(top.path().join("out"), "old").unwrap();
    let mut pieces = file("");
    pieces[2] = Piece::Unreadable { path: Vec::new(), cause: "bad\nsector".into() };

    let (messages, has_arrived) = receive(&top, pieces);

    assert_eq!(messages, [r#"cannot fetch "results": bad sector"#]);
    assert!(!has_arrived);
    assert_eq!(listing(&top), ["out"]);
    assert_eq!(fs::read_to_string(top.path().join("out")).unwrap(), "old");
}

#[test]
fn only_the_same_boot_can_make_up_for_counters_that_it_failed_to_send() {
    let folder = TempDir::new().unwrap();
    let fetch = Fetch::recurring(Path::new("/gcov"), folder.path().to_owned());
    let mut boots = [(); 2].map(|()| Receiver::new(vec![fetch.clone()]));
    let lost = || Piece::Unreadable { path: Vec::new(), cause: "unmounted".to_owned() };
    let sent = || Piece::Folder(Vec::new());

    let has_failed = [(0, lost()), (1, sent()), (0, sent())].map(|(boot, piece)| {
        for piece in [Piece::Start(0), piece, Piece::End] {
            boots[boot].take(&piece.to_bytes().unwrap());
        }
        fetch.has_failed()
    });

    assert_eq!(has_failed, [true, true, false]);
}

#[test]
fn a_transfer_that_never_ends_leaves_nothing() {
    let top = TempDir::new().unwrap();
    let fetch = fetch_beside(&top, &[]);
    let mut receiver = Receiver::new(vec![fetch.clone()]);
    for piece in
        [vec![Piece::Start(0)], folder(""), file("whole"), file("part")[..2].into()].concat()
    {
        receiver.take(&piece.to_bytes().unwrap());
    }

    drop(receiver);

    assert_eq!(listing(&top), [""; 0]);
    assert!(fetch.take_shortfall().unwrap().ends_with("no guest lived to send it"));
}

#[test]
fn one_guest_that_has_the_file_is_enough_but_one_that_fails_to_send_it_is_not_excused() {
    let missing = || vec![Piece::Missing];
    let broken = || vec![Piece::Unreadable { path: Vec::new(), cause: "bad sector".into() }];
    let top = TempDir::new().unwrap();
    let fetch = fetch_beside(&top, &[]);
    for (guests, cause) in [
        ([file(""), missing()], None),
        ([missing(), file("")], None),
        ([missing(), missing()], Some("No such file or directory")),
        ([broken(), file("")], Some("bad sector")),
    ] {
        for pieces in guests {
            send(&fetch, pieces);
        }
        assert_eq!(
            fetch.take_shortfall(),
            cause.map(|it| format!("cannot fetch \"results\": {it}"))
        );
    }
}

#[test]
fn different_files_for_one_name_are_all_kept_and_take_no_name_of_the_user_s() {
    let top = TempDir::new().unwrap();
    fs::write(top.path().join("out.2"), "mine").unwrap();
    let fetch = fetch_beside(&top, &[]);

    let warnings = ["a", "b", "a", "b", "c"].map(|text| send(&fetch, file_with("", text)).len());

    assert_eq!(warnings, [0, 1, 0, 0, 1]);
    assert_eq!(
        Vec::from_iter(listing(&top).iter().map(|it| read(&top, it))),
        ["a", "mine", "b", "c"]
    );
}

#[test]
fn a_folder_that_was_copied_in_takes_back_new_files_but_no_changed_input() {
    let top = TempDir::new().unwrap();
    fs::create_dir(top.path().join("out")).unwrap();
    fs::write(top.path().join("out/input"), "old").unwrap();
    let run = |input, result| {
        let fetch = fetch_beside(&top, &["out"]);
        send(&fetch, [folder(""), file_with("input", input), file_with("result", result)].concat());
        fetch.take_shortfall()
    };

    assert_eq!([run("old", "first"), run("old", "second")], [None, None]);
    assert!(run("changed", "third").unwrap().contains("out/input, which is part of --copy"));
    assert_eq!([read(&top, "out/input"), read(&top, "out/result")], ["old", "third"]);

    fs::write(top.path().join("out/result"), "edited since").unwrap();
    assert!(run("old", "fourth").is_some());
    assert_eq!(read(&top, "out/result"), "edited since");
}
