//! Decides which commits are stored once for all bases. Nothing here does I/O.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::commits::{Commit, KEEP_APART};
use super::plan::Placement;
use crate::build::patches::Patch;
use crate::build::patches::layout::COMMON;
use crate::series::siblings::Sibling;

pub struct Sharing<'a> {
    pub stored: &'a [Patch],
    pub siblings: &'a [Sibling],
    /// Those of the touched files that the base has.
    pub upstream: BTreeSet<PathBuf>,
    /// Whether the commits stand on another release than the stored patches did.
    pub has_moved: bool,
}

impl<'a> Sharing<'a> {
    /// Marks the placements that are common. Returns the stored patches that are common no longer,
    /// but that the other series keep for themselves.
    pub fn decide(
        &self,
        commits: &[Commit],
        placements: &mut [Placement<'_>],
    ) -> Result<Vec<&'a Patch>> {
        let common = || self.stored.iter().filter(|patch| patch.is_common());
        let mut common_files = BTreeSet::from_iter(
            (common().flat_map(|patch| patch.diff.created_paths()))
                .filter(|path| !self.upstream.contains(*path)),
        );
        let mut taken_apart = BTreeSet::new();
        for (commit, placement) in commits.iter().zip(&mut *placements) {
            let Patch { subject, diff, .. } = &commit.patch;
            if placement.topic == Some(COMMON) {
                bail!("{subject:?} cannot have the topic {COMMON}: that folder is for all bases");
            }
            let origin = placement.origin.map(|index| &self.stored[index]);
            let mut newly_touched = diff
                .paths()
                .filter(|path| origin.is_none_or(|it| it.diff.paths().all(|p| p != *path)));
            match origin {
                Some(origin) if placement.is_changed && self.is_upstream(origin) => {
                    placement.is_common = false;
                }
                None if !commit.stays_apart => {
                    placement.is_common = self.fits_all(&commit.patch, placement, &common_files);
                }
                _ => {}
            }
            if placement.is_common {
                if let Some(path) = newly_touched.find(|path| self.upstream.contains(*path)) {
                    bail!(mixed_commit(subject, "is common to all bases", path, "is upstream's"));
                }
                common_files.extend(diff.created_paths());
            } else if commit.stays_apart {
                taken_apart.extend(newly_touched);
            } else if let Some(path) = newly_touched.find(|path| common_files.contains(path)) {
                bail!(mixed_commit(subject, "is for this base only", path, "all bases share"));
            }
        }
        let is_kept_by_others = |(index, patch): &(usize, &Patch)| {
            match placements.iter().find(|placement| placement.origin == Some(*index)) {
                Some(placement) => !placement.is_common,
                // What one base drops because its release has it, the others still need.
                None => {
                    self.has_moved
                        || self.is_upstream(patch)
                        || patch.diff.paths().any(|path| taken_apart.contains(path))
                }
            }
        };
        let formerly_common = self.stored.iter().enumerate().filter(|(_, patch)| patch.is_common());
        Ok(formerly_common.filter(is_kept_by_others).map(|(_, patch)| patch).collect())
    }

    fn is_upstream(&self, patch: &Patch) -> bool {
        patch.diff.paths().any(|path| self.upstream.contains(path))
    }

    /// Whether a new patch belongs in the other series too.
    fn fits_all(
        &self,
        patch: &Patch,
        place: &Placement<'_>,
        common_files: &BTreeSet<&Path>,
    ) -> bool {
        let others = || self.siblings.iter().map(|sibling| sibling.series.patches());
        let has_topic = |patches: &[Patch]| patches.iter().any(|it| it.topic() == place.topic);
        let per_base = others().flatten().chain(self.stored).filter(|patch| !patch.is_common());
        let per_base_files = BTreeSet::from_iter(per_base.flat_map(|it| it.diff.created_paths()));
        let mut changed = patch.diff.files().iter().filter_map(|file| file.old.as_deref());
        place.topic.is_some_and(|topic| !topic.contains('/'))
            && (!has_topic(self.stored) || others().all(has_topic))
            && changed.all(|path| common_files.contains(path))
            && patch.diff.created_paths().all(|path| !per_base_files.contains(path))
    }
}

fn mixed_commit(subject: &str, kind: &str, path: &Path, owner: &str) -> String {
    format!(
        "{subject:?} {kind}, but touches {}, which {owner}\n  \
         Move that change to a commit of its own. Or add a line `{KEEP_APART}` to the message, \
         and the other bases get nothing of this commit's changes.",
        path.display()
    )
}
