//! Which of the kernel lines that a series adds its tests have run.

pub mod added;
mod gcov;
mod html;
mod measure;
mod report;
mod units;

pub use self::gcov::Gcov;
pub use self::html::Html;
pub use self::measure::ChangedFiles;
