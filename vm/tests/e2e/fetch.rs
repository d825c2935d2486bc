//! Fetching the base release, from a mirror on the loopback interface.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::thread;

use crate::toy::{Outcome, Toy, values, variable};

/// Serves the files below `root` until the test program ends, and returns the URL.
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
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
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
    let image = build().says("Fetching http://127.0.0.1").image();
    assert_eq!(values(&image), ["new-a", "stock-b"]);

    toy.shell("rm -r mirror");
    assert_eq!(build().image(), image);
}
