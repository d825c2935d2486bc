//! Which of the kernel lines that a series adds its tests have run.

pub(crate) mod added;
mod gcov;
mod html;
mod measure;
mod report;
mod units;

pub(crate) use self::gcov::Gcov;
pub(crate) use self::html::Html;
pub(crate) use self::measure::Subjects;
