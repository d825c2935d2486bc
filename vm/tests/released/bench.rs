use std::fmt::{Debug, Display};

use anyhow::Result;
use perfsieve::bench::{self, Bench, Comparison, Target};
use perfsieve::host::Host;
use perfsieve::kernel::{KernelOptions, Recipe};
use perfsieve::machine::MachineOptions;

use crate::is;

fn items() {
    const _: &[Target] = bench::TARGETS;
    let _: fn(&[Comparison]) -> String = bench::table;
}

fn target(value: Target)
where
    Target: Send + Sync,
{
    let Target { name, measured, baseline, limit } = value;
    is::<&'static str>(name);
    is::<&'static str>(measured.unit());
    are_figures([measured, baseline]);
    is::<f64>(limit);
}

fn bench<'a>(value: Bench<'a>)
where
    Bench<'static>: Send + Sync,
{
    let Bench { host, options, recipe, machine } = value;
    is::<&'a Host>(host);
    is::<&'a KernelOptions>(options);
    is::<Recipe>(recipe);
    is::<&'a MachineOptions>(machine);
    let _: fn(&Bench<'a>, &[&'static Target]) -> Result<Vec<Comparison>> = Bench::compare;
}

fn comparison(value: Comparison)
where
    Comparison: Send + Sync,
{
    let Comparison { target, measured, baseline } = value;
    is::<&'static Target>(target);
    is::<u64>(measured);
    is::<u64>(baseline);
    let _: fn(&Comparison) -> f64 = Comparison::ratio;
    let _: fn(&Comparison) -> bool = Comparison::is_met;
}

/// Their type was never nameable.
fn are_figures(_: [impl Copy + Debug + Display + Ord + Send + Sync; 2]) {}
