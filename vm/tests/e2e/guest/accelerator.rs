//! KVM on trial. A namespace shows the runner a host with KVM, and a script plays QEMU under it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::interruptions::through;
use super::{DEBUG_KERNEL, Run, assert_holds};
use crate::namespace::{self, UNSHARE};
use crate::toy::Outcome;

/// Its boot id is the test's own, so the cache learns nothing about the real host.
const HOST_WITH_KVM: &str = r#"
    mount --bind "$0/cpuinfo" /proc/cpuinfo
    mount --bind "$0/boot_id" /proc/sys/kernel/random/boot_id
    mount --rbind /dev "$0/dev"; mount -t tmpfs none /dev; ln -s "$0"/dev/* /dev
    rm -f /dev/kvm; touch /dev/kvm
    PATH="$0:$PATH" exec "$@""#;

const QEMU: &str = r#"#!/bin/bash
PATH=${PATH#*:}
[[ " $* " == *" -accel kvm "* ]] && case $UNDER_KVM in
    fails) echo "qemu-system-x86_64: failed to initialize kvm" >&2; exit 1 ;;
    hangs) exec sleep 600 ;;
    works) set -- "${@/#kvm/tcg,thread=single}"; set -- "${@/#host/max}" ;;
esac
exec qemu-system-x86_64 "$@"
"#;

#[test]
#[ignore = "boots a guest"]
fn a_hang_is_kvm_s_fault_only_until_a_guest_has_booted_under_it_in_a_namespace() {
    namespace::require();
    let host = tempfile::tempdir().unwrap();
    let path = |name| host.path().join(name);
    fs::create_dir(path("dev")).unwrap();
    fs::write(path("cpuinfo"), "flags\t: fpu vmx\n").unwrap();
    fs::write(path("boot_id"), host.path().as_os_str().as_encoded_bytes()).unwrap();
    fs::write(path("qemu-system-x86_64"), QEMU).unwrap();
    fs::set_permissions(path("qemu-system-x86_64"), fs::Permissions::from_mode(0o755)).unwrap();
    let script = ["sh", "-ec", HOST_WITH_KVM, host.path().to_str().unwrap()];
    let boot = |under_kvm: &str, options: &str| {
        let run = Run::new();
        let inner = run.faults(&format!("survivor --append no_timer_check {options}"));
        let mut command = through(&[&UNSHARE[..], &script].concat(), &inner);
        Outcome::of(command.env("UNDER_KVM", under_kvm))
    };
    let fallback = "Booting again with TCG (the guest did not report in under KVM)";

    boot("hangs", "--boot-timeout 20").expect(0).says(fallback);
    boot("fails", "--accel kvm").expect(125);
    let proof = boot("works", "--boot-timeout 120").expect(0);
    assert!(
        !proof.says("with KVM (/dev/kvm is usable); a test may take 30 s").stderr.contains("TCG")
    );
    assert_holds(&boot("hangs", "--boot-timeout 1").expect(1).stdout, "during boot: timed out");
    boot("fails", "").expect(0).says(fallback);
}

#[test]
#[ignore = "boots a guest"]
fn deadlines_scale_with_the_profile_unless_one_is_given() {
    for (run, options, seconds) in
        [(Run::new(), "", 120), (Run::on(&DEBUG_KERNEL), "", 480), (Run::new(), "--timeout 77", 77)]
    {
        let mut command = run.faults(&format!("--accel tcg survivor {options}"));
        Outcome::of(&mut command).expect(0).says(&format!("a test may take {seconds} s"));
    }
}
