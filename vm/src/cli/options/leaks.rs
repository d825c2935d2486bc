//! The option that looks for leaks of kernel memory.

use std::fs;

use anyhow::Result;
use perfsieve_protocol::KMEMLEAK_ARGUMENT;

use crate::build::kernel::{Config, KernelChoice};
use crate::host::Host;
use crate::host::error::usage;
use crate::machine::Hardware;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct LeakOptions {
    /// Fail each test or command that leaks kernel memory; adds over 5 seconds to each
    #[arg(long)]
    kmemleak: bool,
}

impl LeakOptions {
    fn kernel_needs(&self, host: &Host) -> Result<Config> {
        Config::shipped(host, if self.kmemleak { &["kmemleak"] } else { &[] })
    }

    /// An image whose config is unknown is refused later, by the guest's init.
    pub fn fit(&self, host: &Host, kernel_choice: &mut KernelChoice) -> Result<()> {
        let needs = self.kernel_needs(host)?;
        if let KernelChoice::Images(kernels, ..) = kernel_choice {
            for kernel in kernels {
                let config = kernel.config.as_ref().and_then(|path| fs::read_to_string(path).ok());
                if config.is_some_and(|config| !needs.unmet_by(&config).is_empty()) {
                    return Err(usage(format!(
                        "--kmemleak needs a kernel with CONFIG_DEBUG_KMEMLEAK, which {} lacks",
                        kernel.image.display()
                    )));
                }
            }
        }
        kernel_choice.require(needs);
        Ok(())
    }

    pub fn added_to(&self, mut hardware: Hardware) -> Hardware {
        // On 7.3, a per-CPU sheaf keeps the address of each object that it has handed out, which
        // hides a leak from the scan. A cache with red zones has no sheaves.
        let arguments = format!("kmemleak=on kmemleak.verbose=1 slab_debug=Z {KMEMLEAK_ARGUMENT}");
        hardware.append.extend(self.kmemleak.then_some(arguments));
        hardware
    }
}
