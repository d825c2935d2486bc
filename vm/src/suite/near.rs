//! Suggestions for a name that was not found.

const SHOWN: usize = 5;

/// The candidates that are most like `name`, best first.
pub(super) fn names(name: &str, candidates: impl IntoIterator<Item = String>) -> String {
    let likeness = |other: &str| {
        let bonus = if other.ends_with(&format!("/{name}")) { 1.0 } else { 0.0 };
        strsim::jaro_winkler(name, other) + bonus
    };
    let mut ranked = Vec::from_iter(candidates);
    ranked.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)).then_with(|| a.cmp(b)));
    ranked.truncate(SHOWN);
    ranked.join(", ")
}
