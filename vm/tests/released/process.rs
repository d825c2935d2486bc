use std::fmt::Debug;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};

use anyhow::Result;
use perfsieve::cache::Lock;
use perfsieve::process::{self, EphemeralFolder, Group, Log};
use perfsieve::progress::Step;
use tempfile::TempDir;

fn items() {
    let _: fn(&mut Command) -> Result<Output> = process::capture;
    let _: fn(&mut Command) -> Result<Vec<u8>> = process::stdout;
    let _: fn(&mut Command) -> Result<String> = process::text;
    let _: fn(&mut Command) = process::leave_repository;
    let _: fn(&Command) -> String = process::describe;
    let _: fn(&str) -> Option<PathBuf> = process::which;
}

fn ephemeral_folder()
where
    EphemeralFolder: Debug + Send + Sync,
{
    let _: fn(TempDir) -> Result<EphemeralFolder> = EphemeralFolder::guard;
    let _: fn(&EphemeralFolder) -> &Path = EphemeralFolder::path;
}

fn log<'a>()
where
    Log<'static>: Send + Sync,
{
    let _: fn(&Path) -> Result<Log<'a>> = Log::create;
    let _: fn(Log<'a>, &'a Lock) -> Log<'a> = Log::holding;
    let _: fn(&mut Log<'a>, Command, &Step) -> Result<()> = Log::run;
}

fn group()
where
    Group: Debug + DerefMut + Deref<Target = Child> + Send + Sync,
{
    let _: fn(&mut Command) -> Result<Group> = Group::spawn;
    let _: fn(&mut Command, Option<&Lock>) -> Result<Group> = Group::spawn_holding;
    let _: fn(&Group) = Group::kill_all;
}
