//! The tests that a tree's `DENYLIST` files keep `test_progs` from running.

use glob::Pattern;

use crate::host::text;

#[derive(Default)]
pub(super) struct DenyList(Vec<Entry>);

struct Entry {
    tests: Pattern,
    /// `None` denies the whole test.
    subtests: Option<String>,
}

impl DenyList {
    /// Each line is `TEST` or `TEST/SUBTEST`, with `*` for any text, and perhaps a comment.
    pub fn add(&mut self, file: &str, list: &str) {
        for (_, line) in text::lines(file, list) {
            let line = line.split('#').next().unwrap_or_default().trim();
            let (tests, subtests) =
                line.split_once('/').map_or((line, None), |(a, b)| (a, Some(b)));
            let entry = |tests| Entry { tests, subtests: subtests.map(str::to_owned) };
            self.0.extend(Pattern::new(tests).ok().map(entry));
        }
    }

    pub fn denies(&self, test: &str) -> bool {
        self.0.iter().any(|entry| entry.subtests.is_none() && entry.tests.matches(test))
    }

    /// For `test_progs --deny`, if it has any.
    pub fn subtests_of(&self, test: &str) -> Option<String> {
        let entries = self.0.iter().filter(|entry| entry.tests.matches(test));
        let subtests = entries.flat_map(|entry| &entry.subtests).flat_map(|it| it.split(','));
        let names = Vec::from_iter(subtests.map(|subtest| format!("{test}/{subtest}")));
        (!names.is_empty()).then(|| names.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_tests_and_subtests_are_denied_apart() {
        let mut list = DenyList::default();
        list.add("f", "# TEMPORARY\r\nvarlen   # why / not\r\nfexit_*\n\nmap/a\nma*/b c # why\n");
        let denied = ["varlen", "varlen2", "fexit_sleep", "map"].map(|test| list.denies(test));
        assert_eq!(denied, [true, false, true, false]);
        assert_eq!(list.subtests_of("map").as_deref(), Some("map/a,map/b c"));
        assert_eq!(list.subtests_of("varlen"), None);
    }
}
