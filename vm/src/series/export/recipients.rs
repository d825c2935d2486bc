//! Whom the tree's `get_maintainer.pl` names for some patches.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::build::patches::Patch;
use crate::host::process::{self, Sandbox};
use crate::host::progress::note_once;
use crate::series::scripts::perl;

const SCRIPT: &str = "get_maintainer.pl";

#[derive(Default)]
pub struct Recipients {
    /// The maintainers or, where there are none, all the others.
    pub to: Vec<String>,
    /// Reviewers, lists and, in a git tree, the people of the commits that `Fixes:` tags name.
    pub cc: Vec<String>,
}

impl Recipients {
    pub fn of(sandbox: &Sandbox, tree: &Path, patches: &[Patch]) -> Result<Recipients> {
        if !tree.join("scripts").join(SCRIPT).exists() {
            note_once(&format!(
                "warning: the tree has no {SCRIPT}, so the mails have no addresses"
            ));
            return Ok(Recipients::default());
        }
        let scratch = tempfile::tempdir()?;
        let sandbox = sandbox.clone().writing([scratch.path()]);
        let mut files = Vec::new();
        for patch in patches {
            let file = scratch.path().join(format!("{}.patch", files.len()));
            fs::write(&file, patch.to_mail()?)?;
            files.push(file);
        }
        let ask = |options: &[&str]| -> Result<Vec<String>> {
            let mut script = perl(tree, SCRIPT, scratch.path());
            script.current_dir(tree).args(["--norolestats", "--nogit-fallback"]).args(options);
            script.args(&files);
            let answer = process::text(&mut sandbox.confine(script)?)
                .context("cannot find the maintainers")?;
            Ok(answer.lines().filter(|line| line.contains('@')).map(str::to_owned).collect())
        };
        let (to, mut cc) = (ask(&["--nor", "--nol", "--nofixes"])?, ask(&[])?);
        cc.retain(|address| !to.contains(address));
        Ok(if to.is_empty() { Recipients { to: cc, cc: to } } else { Recipients { to, cc } })
    }
}
