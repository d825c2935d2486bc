//! A program that cannot start says nothing about the kernel.

use std::process::Command;

use super::{Run, assert_holds};
use crate::toy::Outcome;

impl Run {
    fn on_the_host(&self, script: &str) {
        Outcome::of(Command::new("sh").args(["-ec", script]).current_dir(self.path(""))).expect(0);
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_program_that_only_the_guest_finds_unable_to_start_has_no_result() {
    let run = Run::new();
    run.on_the_host(
        "echo 'int main(void) { return 0; }' >empty.c
        cc -o no-loader empty.c -Wl,--dynamic-linker=/no/such/loader
        echo 'int f(void) { return 0; }' | cc -shared -o libf.so -xc -
        echo 'int f(void); int main(void) { return f(); }' >f.c
        cc -o no-symbol f.c -L. -lf -Wl,-rpath,'$ORIGIN'
        cc -shared -o libf.so empty.c",
    );
    run.write_script("no-modules", "#!/usr/bin/perl\nuse strict;\n");
    let mut command = run.scripts(&[("exits", "exit 0")]);
    command.args(["--suite", "./no-loader", "--suite", "./no-symbol", "--suite", "./no-modules"]);

    let report = Outcome::of(&mut command).expect(125).stdout;

    let lost = ["no-loader", "no-symbol", "no-modules"].map(|it| format!("{it} no_result machine"));
    assert_eq!(run.outcomes(), [&["exits pass".to_owned()], &lost[..]].concat());
    for cause in ["its ELF loader", "undefined symbol: f", "try --root host"] {
        assert_holds(&report, cause);
    }
}

#[test]
#[ignore = "boots a guest"]
fn a_command_that_cannot_start_has_no_verdict_and_a_shell_keeps_its_status() {
    let missing = Outcome::of(Run::new().command("vm-run").arg("no-such-program"));
    missing.expect(125).says("cannot run no-such-program: No such file");
    Run::new().shell(&[], "no-such-program").expect(127);
}
