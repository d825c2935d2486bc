use anyhow::Result;

use crate::guest::{Binaries, Image, Tool, Toolbox};
use crate::kernel::{KernelOptions, Patches};
use crate::progress::note;
use crate::verdict::selection::Test;

impl Toolbox<'_> {
    /// Somebody who brings a tree or patches may think that their perf is what is tested.
    #[deprecated = "the commands take --tools-from"]
    pub fn warn_if_unaffected_by<'t>(
        options: &KernelOptions,
        mut tools: impl Iterator<Item = &'t Tool>,
    ) {
        let is_own =
            options.kernel_src.is_some() || matches!(options.patches, Some(Patches::Path(_)));
        if is_own && tools.any(|tool| matches!(tool, Tool::Perf | Tool::TestProgs)) {
            note(
                "warning: the guest's perf and test_progs come from the default source and series, \
                 not from --kernel-src or --patches",
            );
        }
    }

    #[deprecated = "run `perfsieve vm-test`"]
    pub fn image_for(&self, binaries: &Binaries, tests: &[Test]) -> Result<Image> {
        let mut image = Image::new(binaries)?;
        self.equip(binaries, tests, &mut image)?;
        Ok(image)
    }
}
