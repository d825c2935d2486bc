use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use perfsieve_protocol::file_transfer::Piece;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Fetch, Receiver};

/// Sends `pieces` for `--fetch results:FOLDER/out`. Gives the messages, and whether all arrived.
fn receive(folder: &TempDir, pieces: impl IntoIterator<Item = Piece>) -> (Vec<String>, bool) {
    let fetch = Fetch::parse(format!("results:{}/out", folder.path().display()).as_ref());
    let mut receiver = Receiver::new(vec![fetch.clone()]);
    let pieces = [Piece::Start(0)].into_iter().chain(pieces).chain([Piece::End]);
    let messages = pieces.filter_map(|piece| receiver.take(&piece.to_bytes().unwrap()));
    (messages.collect(), fetch.has_arrived())
}

fn file(path: &str) -> Vec<Piece> {
    let start = Piece::File { path: path.into(), mode: 0o4755 };
    vec![start, Piece::Data(b"new".to_vec()), Piece::EndOfFile]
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
