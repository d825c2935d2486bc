use anyhow::Result;

use crate::bench::{Comparison, Target};
use crate::commands::bench::testbed;
use crate::host::Host;
use crate::kernel::{KernelOptions, Recipe};
use crate::machine::MachineOptions;

#[deprecated = "run `perfsieve bench`"]
pub struct Bench<'a> {
    pub host: &'a Host,
    pub options: &'a KernelOptions,
    pub recipe: Recipe,
    pub machine: &'a MachineOptions,
}

impl Bench<'_> {
    pub fn compare(&self, targets: &[&'static Target]) -> Result<Vec<Comparison>> {
        let options = self.options.clone().into();
        testbed(self.host, self.recipe.blueprint(), options, self.machine).compare(targets)
    }
}
