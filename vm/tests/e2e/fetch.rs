//! Fetching the base release, from a mirror on the loopback interface.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Stdio;
use std::thread;

use crate::toy::{Outcome, Toy, spawn, values, variable, wait_until};

/// Serves the files below `root` until the test program ends, and returns the URL. While
/// `root/stall` exists, a tarball stops halfway.
fn serve(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let file = fs::read(root.join(&request[0].split(' ').nth(1).unwrap()[1..]));
            let status = if file.is_ok() { "200 OK" } else { "404 Not Found" };
            let body = file.unwrap_or_default();
            let head = format!("HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
            let (first, second) = body.split_at(body.len() / 2);
            let _ = stream.write_all(&[head.as_bytes(), first].concat());
            if request[0].contains(".tar.xz") {
                wait_until("the download may go on", || !root.join("stall").exists());
            }
            let _ = stream.write_all(second);
        }
    });
    url
}

#[test]
fn the_base_is_fetched_once_and_only_if_its_digest_is_the_published_one() {
    let toy = Toy::new();
    toy.write("series/series", "# base: 6.1.7\na.patch\n");
    toy.write_patch(
        "series/a.patch",
        "kernel/a.c",
        &variable("a", "stock-a"),
        &variable("a", "new-a"),
    );
    let url = serve(toy.path("mirror"));
    let build = || {
        let mut build = toy.perfsieve(&["build", "kernel", "--patches", "series"]);
        Outcome::of(build.env("PERFSIEVE_KERNEL_MIRROR", &url))
    };
    let on_mirror = |script| toy.shell(&format!("mkdir -p mirror/v6.x; cd mirror/v6.x; {script}"));
    toy.shell(&format!("tar cJf good.tar.xz '{}'", Toy::TREE));

    build().expect(125).says("404");
    on_mirror("echo -----BEGIN PGP SIGNED MESSAGE----- >sha256sums.asc");
    build().expect(125).says("does not list linux-6.1.7.tar.xz");
    on_mirror("cp ../../good.tar.xz linux-6.1.7.tar.xz; sha256sum linux-* >>sha256sums.asc");
    on_mirror("truncate --size=-1 linux-6.1.7.tar.xz");
    build().expect(125).says("is published");
    on_mirror("cp ../../good.tar.xz linux-6.1.7.tar.xz");
    let image = build().says("Fetching http://127.0.0.1").says("gives no signature").image();
    assert_eq!(values(&image), ["new-a", "stock-b"]);

    toy.shell("rm -r mirror");
    assert_eq!(build().image(), image);
}

#[test]
fn a_terminal_shows_how_much_has_arrived_during_the_download() {
    let toy = Toy::new();
    toy.write("series/series", "# base: 6.1.7\na.patch\n");
    toy.write_patch("series/a.patch", "Documentation/a.rst", "stock\n", "new\n");
    toy.in_tree("head --bytes=200K /dev/urandom >Documentation/padding");
    toy.write("mirror/stall", "");
    toy.shell(&format!(
        "mkdir mirror/v6.x; tar cJf mirror/v6.x/linux-6.1.7.tar.xz '{}'",
        Toy::TREE
    ));
    toy.shell("cd mirror/v6.x; sha256sum linux-* >sha256sums.asc");
    let build = "stty cols 200 rows 24; \"$PERFSIEVE\" build kernel --patches series";
    let mut terminal = toy.command("script");
    terminal.args(["--quiet", "--flush", "--return", "--command", build, "screen"]);
    terminal.env("TERM", "xterm").env("PERFSIEVE_KERNEL_MIRROR", serve(toy.path("mirror")));

    let run = spawn(terminal.stdin(Stdio::null()));

    // Half of the tarball, less what curl has yet to write.
    let progress = regex::Regex::new(r"Fetching http://\S+ \[[0-9:]+\] (9.|10.)\... KiB").unwrap();
    wait_until("the progress is shown", || {
        progress
            .is_match(&String::from_utf8_lossy(&fs::read(toy.path("screen")).unwrap_or_default()))
    });
    toy.shell("rm mirror/stall");
    Outcome::from(run.wait_with_output().unwrap()).expect(0);
}
