//! Fits an image to the kernel that is to boot it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::modules::Modules;
use super::{Access, Image};
use crate::build::kernel::Kernel;
use crate::host::error::usage;

struct Driver {
    option: &'static str,
    module: &'static str,
}

const RESULT_PORT: [Driver; 2] = [
    Driver { option: "CONFIG_VIRTIO_PCI", module: "virtio_pci" },
    Driver { option: "CONFIG_VIRTIO_CONSOLE", module: "virtio_console" },
];
const HOST_FILES: [Driver; 2] = [
    Driver { option: "CONFIG_NET_9P_VIRTIO", module: "9pnet_virtio" },
    Driver { option: "CONFIG_9P_FS", module: "9p" },
];
const OVERLAY: Driver = Driver { option: "CONFIG_OVERLAY_FS", module: "overlay" };
const DISK: Driver = Driver { option: "CONFIG_VIRTIO_BLK", module: "virtio_blk" };

impl Image {
    /// Adds the kernel's modules, and drops what the host's files make needless. `config` is the
    /// kernel's, or empty if that is unknown.
    pub fn fitted_to(&self, kernel: &Kernel, config: &str) -> Result<Image> {
        let modules = match &self.attachments.modules {
            Some(named) => Some(Modules::find(named, &kernel.release)?),
            None => kernel.modules().map(Modules::at).transpose()?,
        };
        let offer = Offer { config, modules: modules.as_ref() };
        let needs = self.needed_drivers();
        for (flag, driver) in needs.iter().filter(|_| !config.is_empty()) {
            offer.require(driver, flag, kernel)?;
        }

        let mut image = self.clone();
        if let Some(modules) = &modules {
            let mut drivers = Vec::from_iter(RESULT_PORT.iter().chain(needs.iter().map(|it| it.1)));
            let guest = Path::new("lib/modules").join(&kernel.release);
            if self.uses_host_files() || HOST_FILES.iter().all(|driver| offer.has(driver)) {
                drivers.extend(&HOST_FILES);
                image.mount(modules.folder.clone(), &guest, Access::ReadOnly)?;
            } else {
                image.add_all_files(&modules.folder, &guest)?;
            }
            image.load_first(modules, &drivers)?;
            image.add_applet(Path::new("/sbin/modprobe"))?;
        }
        image.leave_the_rest_to_the_host()?;
        Ok(image)
    }

    /// Each with the flag that asks for it.
    fn needed_drivers(&self) -> Vec<(&'static str, &'static Driver)> {
        let flag = if self.has_host_root() { "--root host" } else { "--share" };
        let host_files = HOST_FILES.iter().filter(|_| self.uses_host_files());
        let overlay = self.has_host_root().then_some(&OVERLAY);
        let disk = (!self.attachments.disks.is_empty()).then_some(("--disk", &DISK));
        host_files.chain(overlay).map(|driver| (flag, driver)).chain(disk).collect()
    }

    fn uses_host_files(&self) -> bool {
        self.has_host_root() || !self.attachments.exports.is_empty()
    }

    fn add_all_files(&mut self, folder: &Path, guest: &Path) -> Result<()> {
        for entry in WalkDir::new(folder) {
            let entry = entry?;
            if entry.file_type().is_file() {
                self.add_file(entry.path(), &guest.join(entry.path().strip_prefix(folder)?))?;
            }
        }
        Ok(())
    }

    fn load_first(&mut self, modules: &Modules, drivers: &[&Driver]) -> Result<()> {
        for file in drivers.iter().flat_map(|driver| modules.files_for(driver.module)) {
            let guest =
                PathBuf::from(format!("/perfsieve/drivers/{}", file.trim_start_matches('/')));
            if !self.settings.layout.drivers.contains(&guest) {
                self.add_for_init(modules.read(file)?, &guest)?;
                self.settings.layout.drivers.push(guest);
            }
        }
        Ok(())
    }
}

/// What a kernel is known to have.
struct Offer<'a> {
    config: &'a str,
    modules: Option<&'a Modules>,
}

impl Offer<'_> {
    fn has(&self, driver: &Driver) -> bool {
        self.value(driver) == Some("y")
            || self.modules.is_some_and(|modules| !modules.files_for(driver.module).is_empty())
    }

    fn require(&self, driver: &Driver, flag: &str, kernel: &Kernel) -> Result<()> {
        let remedy = match self.value(driver) {
            _ if self.has(driver) => return Ok(()),
            Some("m") => "has only as a module; name a folder that holds it with --modules",
            _ => "was built without",
        };
        Err(usage(format!("{flag} needs {}, which {} {remedy}", driver.option, kernel.label)))
    }

    fn value(&self, driver: &Driver) -> Option<&str> {
        self.config.lines().find_map(|line| line.strip_prefix(driver.option)?.strip_prefix('='))
    }
}
