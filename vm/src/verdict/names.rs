//! Keeps namesakes apart, since two results of one name would look like two rounds of one test.

use std::collections::HashSet;

/// The first of several namesakes keeps its name. A later one gets its place in the list added, or
/// the next number that gives a name of its own.
pub fn distinct(mut names: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::with_capacity(names.len());
    let repeats = Vec::from_iter((0..names.len()).filter(|&at| !seen.insert(names[at].as_str())));
    let mut made = HashSet::new();
    let rename = |at: usize| {
        let mut numbered = (at + 1..).map(|number| format!("{} ({number})", names[at]));
        let free = numbered.find(|name| !seen.contains(name.as_str()) && made.insert(name.clone()));
        (at, free.expect("the numbers do not end"))
    };
    for (at, name) in Vec::from_iter(repeats.into_iter().map(rename)) {
        names[at] = name;
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_never_makes_a_name_that_is_taken() {
        let names = ["a", "a (4)", "b", "a", "a", "b", "b (6)"].map(String::from);
        assert_eq!(distinct(names.into()), ["a", "a (4)", "b", "a (5)", "a (6)", "b (7)", "b (6)"]);
    }
}
