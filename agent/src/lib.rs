//! What the runner tells the guest's init, beside the plan.
//!
//! This crate is internal. The runner and init are always built from the same sources, so anything
//! here may change in any release.

mod checks;
pub mod handover;
pub mod layout;
pub mod parcel;

use serde::{Deserialize, Serialize};

pub use self::checks::{KMEMLEAK_ARGUMENT, Settling};
use crate::layout::Layout;

/// Where init finds its [`Settings`], as JSON, below the guest's root.
pub const SETTINGS_PATH: &str = "perfsieve/settings.json";

/// What holds for a whole boot, whichever jobs it runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub layout: Layout,
    /// Whether the plan and most of the layout come later, in a [`handover::Handover`].
    pub pauses: bool,
}
