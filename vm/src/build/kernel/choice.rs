//! What a command is asked to boot.

use anyhow::Result;

use super::{Config, Kernel, KernelSpec};
use crate::build::Base;
use crate::host::Arch;
use crate::host::Host;
use crate::host::error::usage;

#[derive(Debug, Clone)]
pub enum KernelChoice {
    Tree(Box<KernelSpec>),
    /// The base says only which tools go with them.
    Images(Vec<Kernel>, &'static Base, &'static Arch),
}

impl KernelChoice {
    pub fn kernel_spec(&self) -> Option<&KernelSpec> {
        match self {
            KernelChoice::Tree(kernel_spec) => Some(kernel_spec),
            KernelChoice::Images(..) => None,
        }
    }

    pub fn base(&self) -> &'static Base {
        match self {
            KernelChoice::Tree(kernel_spec) => kernel_spec.settings.base,
            KernelChoice::Images(_, base, _) => base,
        }
    }

    pub fn arch(&self) -> &'static Arch {
        match self {
            KernelChoice::Tree(kernel_spec) => kernel_spec.settings.arch,
            KernelChoice::Images(.., arch) => arch,
        }
    }

    /// Adds options to a kernel that is yet to be built. An image is taken as it is.
    pub fn require(&mut self, needs: Config) {
        if let KernelChoice::Tree(kernel_spec) = self {
            kernel_spec.settings.require(needs);
        }
    }

    /// The images, or else the one kernel, built if it is stale.
    pub fn kernels(&self, host: &Host) -> Result<Vec<Kernel>> {
        match self {
            KernelChoice::Tree(kernel_spec) => Ok(vec![kernel_spec.build(host)?]),
            KernelChoice::Images(kernels, ..) => Ok(kernels.clone()),
        }
    }

    /// Like [`kernels`](Self::kernels), for a command that takes only one.
    pub fn kernel(&self, host: &Host) -> Result<Kernel> {
        let only = <[Kernel; 1]>::try_from(self.kernels(host)?);
        let [kernel] = only.map_err(|_| usage("this command takes only one --kernel-image"))?;
        Ok(kernel)
    }
}
