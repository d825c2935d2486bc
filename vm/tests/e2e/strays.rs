//! What lies about in a developer's tree without being source.

use crate::toy::{Outcome, Toy, values, variable};

const COMMIT: &str = "git init -q; git add -Af; git -c user.name=a -c user.email=a@b commit -qm a";

#[test]
fn logs_reports_and_disk_images_do_not_count() {
    for is_repository in [false, true] {
        let toy = Toy::upstream();
        if is_repository {
            toy.in_tree(COMMIT);
        }
        let build =
            || toy.in_tree("\"$PERFSIEVE\" build kernel --kernel-src . --patches none 2>>err");
        let image = build();

        toy.in_tree("mkdir out; truncate --size=1M rootfs.img; ln -s out/config latest");
        toy.in_tree("touch test.log nohup.out r.xml out/config out/versions.txt kernel/test.log");

        assert_eq!(build(), image);
    }
}

#[test]
fn what_is_tracked_or_may_be_source_counts() {
    let toy = Toy::upstream();
    toy.write_source("tracked.txt", &variable("a", "tracked"));
    toy.in_tree(COMMIT);
    toy.write_source("local.h", &variable("e", "header"));
    toy.write_source("vendor/acme/Kconfig", "");
    toy.write_source("vendor/table", &variable("c", "vendor"));
    toy.write_source("firmware/blob", &variable("d", "firmware"));
    toy.write_source("tools/test_data/a.log", &variable("f", "data"));
    let includes =
        ["tracked.txt", "local.h", "vendor/table", "firmware/blob", "tools/test_data/a.log"];
    toy.write_source(
        "kernel/a.c",
        &includes.map(|name| format!("#include \"../{name}\"\n")).concat(),
    );

    let image = Outcome::of(&mut toy.build("none")).image();

    assert_eq!(values(&image), ["tracked", "header", "vendor", "firmware", "data", "stock-b"]);
}

#[test]
fn a_large_file_is_not_held_in_memory() {
    let toy = Toy::new();
    toy.in_tree("truncate --size=64M kernel/blob");

    toy.in_tree("ulimit -d 49152; \"$PERFSIEVE\" build kernel --kernel-src . --patches none");

    toy.in_tree("cmp kernel/blob ../cache/work/kernel-*/linux/kernel/blob");
}
