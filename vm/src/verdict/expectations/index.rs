//! Finds the globs that match a name, at a cost that does not grow with their number.

use std::cmp::Reverse;
use std::collections::HashMap;

use aho_corasick::AhoCorasick;
use glob::Pattern;

/// Each glob is known by its position in the list that the index was made from.
#[derive(Debug, Clone)]
pub(super) struct Index {
    /// The globs that have no wildcard.
    whole_names: HashMap<String, Vec<usize>>,
    /// For each other glob, the rarest piece of text that a name must hold to match it.
    clues: AhoCorasick,
    by_clue: Vec<Vec<usize>>,
    without_clue: Vec<usize>,
}

impl Index {
    pub fn new<'a>(globs: impl Iterator<Item = (usize, &'a Pattern)>) -> Index {
        let (wild, plain): (Vec<_>, Vec<_>) = globs
            .map(|(position, glob)| (position, glob.as_str()))
            .partition(|(_, glob)| glob.contains(['*', '?', '[']));
        let mut whole_names = HashMap::<_, Vec<_>>::new();
        for (position, name) in plain {
            whole_names.entry(name.to_owned()).or_default().push(position);
        }
        let mut uses = HashMap::<_, usize>::new();
        wild.iter()
            .flat_map(|(_, glob)| pieces(glob))
            .for_each(|it| *uses.entry(it).or_default() += 1);
        let mut by_clue = HashMap::<_, Vec<_>>::new();
        let mut without_clue = Vec::new();
        for (position, glob) in wild {
            match pieces(glob).min_by_key(|piece| (uses[piece], Reverse(piece.len()))) {
                Some(clue) => by_clue.entry(clue).or_default().push(position),
                None => without_clue.push(position),
            }
        }
        let (clues, by_clue): (Vec<_>, _) = by_clue.into_iter().unzip();
        let clues = AhoCorasick::new(clues).expect("the files' size is limited");
        Index { whole_names, clues, by_clue, without_clue }
    }

    /// The globs that may match `name`, the last one first.
    pub fn candidates(&self, name: &str) -> Vec<usize> {
        let found = self.clues.find_overlapping_iter(name);
        let lists = found.map(|clue| &self.by_clue[clue.pattern().as_usize()]);
        let lists = lists.chain(self.whole_names.get(name)).chain([&self.without_clue]);
        let mut positions = Vec::from_iter(lists.flatten().copied());
        positions.sort_unstable_by_key(|&position| Reverse(position));
        positions.dedup();
        positions
    }
}

/// The text between wildcards. `**/` may match nothing, so a slash is left out too.
fn pieces(glob: &str) -> impl Iterator<Item = &str> {
    let before_classes = glob.split('[').next();
    let after_classes = glob.rsplit_once(']').filter(|_| glob.contains('[')).map(|(_, rest)| rest);
    let outside = before_classes.into_iter().chain(after_classes);
    outside.flat_map(|text| text.split(['*', '?', '/'])).filter(|piece| !piece.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn index(globs: &[Pattern]) -> Index {
        Index::new(globs.iter().enumerate())
    }

    #[test]
    fn a_name_meets_only_the_few_globs_that_resemble_it() {
        let globs = (1000..4000).flat_map(|n| [format!("t::case_{n}"), format!("t::a?case?{n}*")]);
        let index = index(&Vec::from_iter(globs.map(|it| Pattern::new(&it).unwrap())));

        let names = ["t::case_1001", "t::a case 1002", "t::other"];
        assert_eq!(names.map(|name| index.candidates(name)), [vec![3, 2], vec![5], vec![]]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_glob_that_matches_is_missed(
            globs in prop::collection::vec(r"(a|b|/|\]|\*|\?|\*\*/|\[ab\]|\[!a\]|\[\]\]){1,4}", 0..20),
            names in prop::collection::vec(r"[ab/\]]{1,4}", 20),
        ) {
            let globs = Vec::from_iter(globs.iter().filter_map(|it| Pattern::new(it).ok()));
            let index = index(&globs);
            for name in names {
                let mut found = index.candidates(&name);
                found.retain(|&at| globs[at].matches(&name));
                let all = (0..globs.len()).rev().filter(|&at| globs[at].matches(&name));
                prop_assert_eq!(found, Vec::from_iter(all));
            }
        }
    }
}
