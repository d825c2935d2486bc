use std::fmt::{Debug, Display};
use std::path::PathBuf;

use perfsieve::cache::Cache;
use perfsieve::setup::{self, Need, Probe, Requirement};

use crate::is;

fn items() {
    let _: fn(&Cache, &str) -> Option<PathBuf> = setup::tool;
}

fn requirement(value: Requirement)
where
    Requirement: Debug + Send + Sync,
{
    let Requirement { need, package, probe, purpose } = value;
    is::<Need>(need);
    is::<Option<&'static str>>(package);
    is::<Probe>(probe);
    is::<&'static str>(purpose);
    let _: fn(&Requirement, &Cache) -> bool = Requirement::is_met;
}

fn need(value: Need)
where
    Need: Clone + Copy + Debug + Eq + PartialEq + Send + Sync,
{
    match value {
        Need::Main | Need::Test | Need::Optional => {}
    }
}

fn probe(value: Probe)
where
    Probe: Debug + Display + Send + Sync,
{
    match value {
        Probe::Program(field) => is::<&'static str>(field),
        Probe::Header(field) => is::<&'static str>(field),
        Probe::Library(field) => is::<&'static str>(field),
        Probe::PythonModule(field) => is::<&'static str>(field),
        Probe::Source { branch, or_program } => {
            is::<&'static str>(branch);
            is::<Option<&'static str>>(or_program);
        }
    }
}

fn setup_requirements() -> impl Iterator<Item = Requirement> {
    setup::requirements()
}
