//! What a patch's path in its series' folder says: `TOPIC/NNNN-slug.patch`, or
//! `common/TOPIC/slug.patch` for a patch that the series of several bases all list.

use std::path::{Path, PathBuf};

/// The folder of the common patches. One series holds it, and the others have a symbolic link.
pub const COMMON: &str = "common";

/// The folder that holds the patch, if that is not the series' own. `common/` does not count.
pub fn topic_of(name: &str) -> Option<&str> {
    common_topic(name).or(name.rsplit_once('/').map(|(folder, _)| folder))
}

pub fn is_common(name: &str) -> bool {
    common_topic(name).is_some()
}

/// What to watch for changes to the series that `--patches` names as `path`.
pub fn inputs(path: &Path) -> Vec<PathBuf> {
    let link = Some(path.join(COMMON)).filter(|common| common.is_symlink());
    [path.to_owned()].into_iter().chain(link).collect()
}

/// A common patch has no number, since its position differs between the bases.
fn common_topic(name: &str) -> Option<&str> {
    let (topic, file) = name.strip_prefix(COMMON)?.strip_prefix('/')?.split_once('/')?;
    let is_numbered = matches!(file.as_bytes(), [b'0', b'0'..=b'9', ..]);
    (!is_numbered && !file.contains('/')).then_some(topic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_common_patch_has_a_topic_that_is_not_its_whole_folder() {
        for (name, topic) in [
            ("a.patch", None),
            ("gate/0001-a.patch", Some("gate")),
            ("common/gate/a.patch", Some("gate")),
            ("common/gate/9p-a.patch", Some("gate")),
            ("vendor/net/a.patch", Some("vendor/net")),
            ("common/a.patch", Some("common")),
            ("common/net/0001-a.patch", Some("common/net")),
            ("common/net/ipv6/a.patch", Some("common/net/ipv6")),
            ("commonplace/net/a.patch", Some("commonplace/net")),
        ] {
            assert_eq!(topic_of(name), topic, "{name}");
        }
    }
}
