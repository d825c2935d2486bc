//! After an edit of C files, `make` is kept out of the other folders, and misses nothing by it.

use crate::toy::{Outcome, Toy, values, variable};

#[test]
fn only_the_folders_with_stale_objects_are_visited_unless_that_is_not_enough() {
    let toy = Toy::new();
    let (start, _) = include_str!("toy.mk").split_once("$(O)/%.o:").unwrap();
    toy.write_source("Makefile", &[start, include_str!("descent.mk")].concat());
    for (file, name) in [("mm/c.c", "c"), ("virt/d.c", "d"), ("virt/lent.c", "lent")] {
        toy.write_source(file, &variable(name, name));
    }
    let visits_after = |file: &str, value: &str| {
        toy.write_source(file, &variable(&file.replace(['/', '.'], "_"), value));
        let image = Outcome::of(&mut toy.build("none")).image();
        assert!(values(&image).iter().any(|it| it == value), "{value}");
        let visits =
            toy.actions().into_iter().filter_map(|it| Some(it.strip_prefix("visit ")?.to_owned()));
        Vec::from_iter(visits).join(" ")
    };
    let all = "kernel mm virt";

    assert_eq!(visits_after("kernel/a.c", "first"), all);
    assert_eq!(visits_after("mm/c.c", "second"), "mm");
    assert_eq!(visits_after("virt/lent.c", "third"), "virt kernel mm virt");
    toy.write_source("include/a.h", "");
    assert_eq!(visits_after("mm/c.c", "with a header"), all);

    toy.write_source("kernel/a.c", "mistake");
    Outcome::of(&mut toy.build("none")).expect(125);
    toy.actions();
    assert_eq!(visits_after("kernel/a.c", "after a failure"), all);
}
