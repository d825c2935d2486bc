//! What is compared with what, and the ratio that must not be passed.

use std::fmt;

pub struct Target {
    pub name: &'static str,
    pub measured: Figure,
    pub baseline: Figure,
    pub limit: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    /// A case of the guest's `bench` program.
    Instructions(Side, &'static str),
    /// From command to verdict, for one test with nothing changed.
    UnchangedVerdict,
    VirtmeNgTrue,
    /// From a one-file edit of a developer's tree to the verdict of one test.
    EditedVerdict,
    BareMake,
}

/// A kernel, with the perf that goes with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Ours,
    Stock,
    Reference,
}

pub const TARGETS: &[Target] = &[
    across("sample/drop", Side::Reference, 0.25),
    within("sample/keep", "sample/no-program", 1.10),
    across("sample/no-program", Side::Stock, 1.03),
    across("sample/no-cast-drop", Side::Stock, 1.20),
    // Next to each other, these two share one run of perf.
    across("record/callchain-drop", Side::Reference, 0.20),
    across("record/whole-command", Side::Reference, 0.05),
    across("record/eight-terms-drop", Side::Reference, 0.55),
    within("gate/closed", "sample/no-cast-drop", 1.00),
    within("cgroup/shared-200", "cgroup/ordinary-200", 0.50),
    within("cgroup/shared-2000", "cgroup/shared-200", 1.10),
    across("cgroup/switch-unused", Side::Stock, 1.01),
    Target {
        name: "runner/unchanged",
        measured: Figure::UnchangedVerdict,
        baseline: Figure::VirtmeNgTrue,
        limit: 0.40,
    },
    Target {
        name: "runner/one-file-edit",
        measured: Figure::EditedVerdict,
        baseline: Figure::BareMake,
        limit: 1.25,
    },
];

/// A case on our kernel against the same case on another.
const fn across(name: &'static str, side: Side, limit: f64) -> Target {
    let measured = Figure::Instructions(Side::Ours, name);
    Target { name, measured, baseline: Figure::Instructions(side, name), limit }
}

/// One case against another, both on our kernel.
const fn within(name: &'static str, other: &'static str, limit: f64) -> Target {
    let measured = Figure::Instructions(Side::Ours, name);
    Target { name, measured, baseline: Figure::Instructions(Side::Ours, other), limit }
}

impl Figure {
    pub fn unit(self) -> &'static str {
        if matches!(self, Figure::Instructions(..)) { "instructions" } else { "ms" }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Figure::Instructions(side, case) => write!(formatter, "{case} on {side}"),
            Figure::UnchangedVerdict => formatter.write_str("vm-test with nothing changed"),
            Figure::VirtmeNgTrue => formatter.write_str("virtme-ng running `true`"),
            Figure::EditedVerdict => formatter.write_str("vm-test after an edit"),
            Figure::BareMake => formatter.write_str("the incremental `make` alone"),
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Side::Ours => "ours",
            Side::Stock => "stock",
            Side::Reference => "6.12",
        })
    }
}
