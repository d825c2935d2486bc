//! `--guests`.

use anyhow::Result;

use crate::guest::Setup;
use crate::host::error::usage;
use crate::machine::Guests;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Machine")]
pub struct GuestCountOptions {
    /// Spread the tests over N guests, or over as many as the cores and the free memory allow
    #[arg(long, value_name = "N|auto", default_value_t = Guests::ONE)]
    guests: Guests,
}

impl GuestCountOptions {
    pub fn guests(&self, setup: &Setup) -> Result<Guests> {
        match (setup.what_guests_cannot_share(), self.guests) {
            (None, guests) => Ok(guests),
            (Some(_), Guests::Auto | Guests::ONE) => Ok(Guests::ONE),
            (Some(flag), count) => {
                Err(usage(format!("{count} guests would overwrite each other's {flag}")))
            }
        }
    }
}
