//! The configurations in which touched files are compiled.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::build::kernel::Config;
use crate::build::tree::Toolchain;
use crate::host::Arch;
use crate::host::digest::Key;
use crate::host::process;
use crate::host::progress::note;

/// No object is linked, so these only cost time. Switching them off for make alone spares building
/// objtool and resolve_btfids, and the C code still sees the options as they are.
const SKIPPED_STEPS: &[&str] = &["CONFIG_OBJTOOL=", "CONFIG_DEBUG_INFO=", "CONFIG_DEBUG_INFO_BTF="];

#[derive(Clone, Copy)]
pub struct Variant {
    /// Names the check in findings, and its build folder.
    pub name: &'static str,
    pub arch: &'static Arch,
    /// Whether that is the target's, which the user's toolchain is for.
    is_for_the_target: bool,
    /// Options that must end up off, without `CONFIG_`.
    without: &'static [&'static str],
    make_arguments: &'static [&'static str],
    /// A tool that is needed besides the user's toolchain.
    tool: Option<&'static str>,
    /// Compiled whether or not it is touched.
    pub extra_file: Option<&'static str>,
}

/// [`variants_for`] puts the target's architecture in.
const PLAIN: Variant = Variant {
    name: "",
    arch: Arch::X86_64,
    is_for_the_target: true,
    without: &[],
    make_arguments: &[],
    tool: None,
    extra_file: None,
};

const SPARSE: Variant = Variant {
    name: "W1-sparse",
    // Past its limit of 100, sparse would hide the new findings behind the old.
    make_arguments: &["W=1", "C=1", "CF=-fmax-warnings=unlimited -fmax-errors=unlimited"],
    tool: Some("sparse"),
    ..PLAIN
};

/// sparse 0.6.4 lacks this keyword. Linux 7.3 then builds without sparse, and only warns that it
/// "is not available or not up to date".
const KEYWORD_STAND_IN: &str = "-D__typeof_unqual__=__typeof__";

const OLD_SPARSE: Variant = Variant {
    make_arguments: &[
        "W=1",
        "C=1",
        "CF=-fmax-warnings=unlimited -fmax-errors=unlimited -D__typeof_unqual__=__typeof__",
    ],
    ..SPARSE
};

const X86_64: Variant = Variant {
    name: "x86_64",
    is_for_the_target: false,
    tool: Some("x86_64-linux-gnu-gcc"),
    ..PLAIN
};

const ARM64: Variant = Variant {
    name: "arm64",
    arch: Arch::ARM64,
    tool: Some("aarch64-linux-gnu-gcc"),
    // It tests which overflow handler an event has.
    extra_file: Some("arch/arm64/kernel/hw_breakpoint.c"),
    ..X86_64
};

const S390: Variant = Variant {
    name: "s390",
    arch: Arch::S390X,
    tool: Some("s390x-linux-gnu-gcc"),
    // It prepares and writes samples by itself.
    extra_file: Some("arch/s390/kernel/perf_cpum_sf.c"),
    ..X86_64
};

/// Those that are the same for every tree and host.
const FIXED: &[Variant] = &[
    Variant { name: "no-bpf", without: &["BPF_SYSCALL", "BPF_JIT", "BPF_EVENTS"], ..PLAIN },
    Variant { name: "no-cgroup-perf", without: &["CGROUP_PERF"], ..PLAIN },
    Variant { name: "no-btf", without: &["DEBUG_INFO_BTF"], ..PLAIN },
];

/// The variants in which this host can compile `tree`. Says what it must leave out.
pub fn variants_for(tree: &Path, arch: &'static Arch) -> Vec<Variant> {
    let own = [sparse_for(tree)].into_iter().chain(FIXED.iter().copied());
    let mut variants = Vec::from_iter(own.map(|variant| Variant { arch, ..variant }));
    variants.extend((arch != Arch::X86_64 && X86_64.has_tool()).then_some(X86_64));
    // `make test` installs this one's compiler, so the lack of that is an error.
    variants.push(ARM64);
    variants.extend(S390.has_tool().then_some(S390));
    variants
}

fn sparse_for(tree: &Path) -> Variant {
    let script = tree.join("scripts/checker-valid.sh");
    let is_accepted = |flags: &[&str]| {
        let answer = process::text(Command::new("/bin/sh").arg(&script).arg("sparse").args(flags));
        answer.is_ok_and(|answer| answer == "1")
    };
    if !script.exists() || is_accepted(&[]) {
        return SPARSE;
    }
    if !is_accepted(&[KEYWORD_STAND_IN]) {
        note("NOT RUN: sparse, because this tree needs a newer one; W=1 still runs");
    }
    OLD_SPARSE
}

impl Variant {
    fn has_tool(&self) -> bool {
        let missing = self.tool.filter(|tool| process::which(tool).is_none());
        if let Some(tool) = missing {
            note(format_args!("NOT RUN: {}, because {tool} is not installed", self.name));
        }
        missing.is_none()
    }

    /// The options that must be off.
    pub fn overrides(&self) -> Result<Config> {
        let text: String = self.without.iter().map(|name| format!("CONFIG_{name}=n\n")).collect();
        Config::parse(self.name, &text)
    }

    pub fn make_arguments(&self) -> Vec<String> {
        let fixed = self.make_arguments.iter().chain(SKIPPED_STEPS).map(|&word| word.to_owned());
        let mut arguments =
            vec![format!("ARCH={}", self.arch.kbuild), format!("O=.build/{}", self.name)];
        arguments.extend(fixed);
        if self.is_for_the_target {
            arguments.extend(Toolchain::from_environment().for_arch(self.arch).make_arguments());
        } else {
            arguments.push(format!("CROSS_COMPILE={}", self.arch.cross_prefix));
        }
        arguments
    }

    /// Adds all that this variant's results depend on. Fails if its tool is missing.
    pub fn extend(&self, key: Key) -> Result<Key> {
        let version = self.tool.map(Toolchain::version_of).transpose()?;
        let arguments = self.make_arguments.iter().chain(SKIPPED_STEPS);
        Ok(key.with(self.name).with_all(self.without).with_all(arguments).with_all(version))
    }
}
