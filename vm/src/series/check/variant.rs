//! The configurations in which touched files are compiled.

use anyhow::Result;

use crate::digest::Key;
use crate::kernel::Config;
use crate::target::Arch;
use crate::tree::Toolchain;

/// No object is linked, so these only cost time. Switching them off for make alone spares building
/// objtool and resolve_btfids, and the C code still sees the options as they are.
const SKIPPED_STEPS: &[&str] = &["CONFIG_OBJTOOL=", "CONFIG_DEBUG_INFO=", "CONFIG_DEBUG_INFO_BTF="];

pub struct Variant {
    /// Names the check in findings, and its build folder.
    pub name: &'static str,
    pub arch: &'static Arch,
    /// Options that must end up off, without `CONFIG_`.
    without: &'static [&'static str],
    make_arguments: &'static [&'static str],
    /// A tool that is needed besides the user's toolchain.
    tool: Option<&'static str>,
    /// Compiled whether or not it is touched.
    pub extra_file: Option<&'static str>,
}

const X86: Variant = Variant {
    name: "",
    arch: Arch::X86_64,
    without: &[],
    make_arguments: &[],
    tool: None,
    extra_file: None,
};

pub const VARIANTS: &[Variant] = &[
    Variant {
        name: "W1-sparse",
        // Past its limit of 100, sparse would hide the new findings behind the old.
        make_arguments: &["W=1", "C=1", "CF=-fmax-warnings=unlimited -fmax-errors=unlimited"],
        tool: Some("sparse"),
        ..X86
    },
    Variant { name: "no-bpf", without: &["BPF_SYSCALL", "BPF_JIT", "BPF_EVENTS"], ..X86 },
    Variant { name: "no-cgroup-perf", without: &["CGROUP_PERF"], ..X86 },
    Variant { name: "no-btf", without: &["DEBUG_INFO_BTF"], ..X86 },
    Variant {
        name: "arm64",
        arch: Arch::ARM64,
        tool: Some("aarch64-linux-gnu-gcc"),
        // It tests which overflow handler an event has.
        extra_file: Some("arch/arm64/kernel/hw_breakpoint.c"),
        ..X86
    },
];

impl Variant {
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
        // The user's toolchain is for x86.
        if self.arch == X86.arch {
            arguments.extend(Toolchain::from_environment().make_arguments());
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
