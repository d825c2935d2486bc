//! Runs Kconfig in a work tree.

use anyhow::Result;

use super::config::{Diagnosis, Refusal, deny};
use super::{BaseConfig, Config, KernelSpec};
use crate::build::tree::WorkTree;
use crate::host::digest::{Digest, Key};
use crate::host::files;
use crate::host::progress::Step;

/// Writes the `.config`, unless neither Kconfig's input nor its output has changed since it last
/// ran. Returns the lines that the user should see whenever this kernel is used.
pub(super) fn configure(
    kernel_spec: &KernelSpec,
    tree: &WorkTree,
    kconfig_files: Digest,
    step: &Step,
) -> Result<String> {
    let kconfig = Kconfig { kernel_spec, tree, step };
    let request = kernel_spec.settings.config_digest(kernel_spec.version()?);
    let state = || -> Result<Digest> {
        Ok(Key::new().with(request).with(kconfig_files).with(kconfig.granted()?).finish())
    };
    let (record, remarks) = (tree.beside("configured"), tree.beside("remarks"));
    if files::read_or_empty(&record)? != state()?.as_str() {
        files::replace(&remarks, kconfig.run(&kernel_spec.config()?)?)?;
        // On its own, so that interrupting the long build casts no doubt on objtool: every object
        // depends on it.
        kconfig.make(&["prepare"])?;
        files::replace(&record, state()?)?;
    }
    files::read_or_empty(&remarks)
}

struct Kconfig<'a> {
    kernel_spec: &'a KernelSpec,
    tree: &'a WorkTree,
    step: &'a Step,
}

impl Kconfig<'_> {
    fn run(&self, config: &Config) -> Result<String> {
        let mut remarks = match &self.kernel_spec.settings.start {
            BaseConfig::AllNo => {
                let first = self.kernel_spec.settings.first_step(self.kernel_spec.version()?);
                let fragment = self.tree.beside("requested.config");
                files::replace(&fragment, first.as_ref().unwrap_or(config).to_text())?;
                self.make(&[&format!("KCONFIG_ALLCONFIG={}", fragment.display()), "allnoconfig"])?;
                if first.is_some() {
                    self.add(config)?;
                }
                String::new()
            }
            BaseConfig::Defconfig => {
                self.make(&["defconfig"])?;
                self.add(config)?
            }
            BaseConfig::Text(text) => {
                self.complete(text)?;
                self.add(config)?
            }
        };
        let (granted, base) = (self.granted()?, self.users_base(config));
        let mut refusals = config.refusals(&granted);
        refusals.extend(
            base.refusals(&granted)
                .into_iter()
                .filter(Refusal::is_loss)
                .map(|it| Refusal { origin: "--base-config", ..it }),
        );
        if !refusals.is_empty() {
            // Without a diagnosis, the refusals are still named.
            let diagnosis = self.diagnose(&refusals).unwrap_or_default();
            deny(&refusals, &diagnosis)?;
            remarks
                .extend(refusals.iter().map(|it| format!("warning: {}\n", diagnosis.explain(it))));
        }
        Ok(remarks)
    }

    /// The options of the user's base config on which `config` has no say.
    fn users_base(&self, config: &Config) -> Config {
        let BaseConfig::Text(text) = &self.kernel_spec.settings.start else {
            return Config::default();
        };
        Config::of_tree("base", text).without(config).into_wishes()
    }

    /// Applies `config` over the base, and says which of the runner's options were missing there.
    fn add(&self, config: &Config) -> Result<String> {
        let base = self.granted()?;
        self.complete(&Config::of_tree("base", &base).merged(config.clone()).to_text())?;
        let needs = self.kernel_spec.settings.needs.for_version(self.kernel_spec.version()?);
        let (missing, granted) = (needs.unmet_by(&base).to_text(), self.granted()?);
        let added = missing.lines().filter(|line| granted.lines().any(|other| other == *line));
        Ok(match Vec::from_iter(added).join(", ") {
            added if added.is_empty() => "Nothing was added to the base config\n".to_owned(),
            added => format!("Added to the base config: {added}\n"),
        })
    }

    /// Gives every option that `text` does not mention its default.
    fn complete(&self, text: &str) -> Result<()> {
        files::replace(&self.tree.build_folder().join(".config"), text)?;
        self.make(&["olddefconfig"])
    }

    fn diagnose(&self, refusals: &[Refusal<'_>]) -> Result<Diagnosis> {
        let (top, scratch) =
            (self.tree.beside("probe.Kconfig"), self.tree.scratch().join("probe.config"));
        let original = files::read_or_empty(&self.tree.path().join("Kconfig"))?;
        files::replace(&top, original + &Diagnosis::probe(refusals))?;
        files::replace(&scratch, self.granted()?)?;
        let mut make = self.kernel_spec.make(self.tree, &["olddefconfig"]);
        make.arg(format!("KBUILD_KCONFIG={}", top.display()));
        make.arg(format!("KCONFIG_CONFIG={}", scratch.display()));
        let output = self.tree.capture(make)?;
        anyhow::ensure!(output.status.success(), "Kconfig failed");
        let warnings = String::from_utf8_lossy(&output.stderr).into_owned();
        Ok(Diagnosis { warnings, dot_config: files::read_or_empty(&scratch)? })
    }

    fn granted(&self) -> Result<String> {
        files::read_or_empty(&self.tree.build_folder().join(".config"))
    }

    fn make(&self, arguments: &[&str]) -> Result<()> {
        self.tree.run(self.kernel_spec.make(self.tree, arguments), self.step)
    }
}
