//! Finds the files that make up a series, and their order.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::input::Reader;
use super::mail::{self, Mail};
use super::names::{check_no_gap, number_of, patch_names};
use super::order;
use super::series::Series;
use super::series_file::{self, Checks, SeriesFile};
use crate::host::parallel;

/// Starts the line of an exported cover letter that names the base.
pub const COVER_LETTER_BASE: &str = "Base: Linux";

pub fn load(folder: &Path, reader: &mut Reader) -> Result<Series> {
    let series_file = folder.join(series_file::NAME);
    if series_file.symlink_metadata().is_ok() {
        return load_listed(&series_file, reader);
    }
    let names = patch_names(folder, &mut reader.warnings)?;
    let mut mails = Vec::new();
    for name in &names {
        let found = read(&folder.join(name), name, None, reader).with_context(|| name.clone())?;
        let is_stray = |Mail { tag, patch, .. }: &Mail| {
            patch.diff.files().is_empty() && !tag.is_reply && !tag.is_cover_letter()
        };
        let promises_diff = name.ends_with(".patch") || name.ends_with(".diff");
        let is_cover_letter = number_of(name) == Some(0);
        if promises_diff && !is_cover_letter && found.iter().all(is_stray) {
            bail!("{name}: there is no unified diff in it");
        }
        mails.extend(found);
    }
    let is_numbered = mails.iter().any(|mail| mail.tag.part.is_some());
    let series = from_mails(mails, &mut reader.warnings)?;
    if !is_numbered {
        check_no_gap(&names, &mut reader.warnings)?;
    }
    Ok(series)
}

/// Takes the patches as the `series` file lists them, whatever their subjects say.
pub fn load_listed(series_file: &Path, reader: &mut Reader) -> Result<Series> {
    let text = reader.read(series_file).context(series_file::NAME)?;
    let SeriesFile { base, entries } = SeriesFile::parse(&String::from_utf8_lossy(&text))?;
    let mut patches = Vec::new();
    let texts = entries.iter().map(|it| reader.read(&series_file.with_file_name(&it.name)));
    let texts = Vec::from_iter(entries.iter().zip(texts));
    let mails = parallel::map(texts, |(entry, text)| mail::read(&entry.name, text?, entry.strip));
    for (entry, mails) in entries.iter().zip(mails) {
        let found = mails.and_then(|mut mails| {
            order::forget_lone_number(&mut mails);
            let is_cover_letter = matches!(&mails[..], [only] if only.tag.is_cover_letter());
            if is_cover_letter {
                Ok(Vec::new())
            } else {
                order::arrange(mails, &mut reader.warnings)
            }
        });
        let place = || format!("{} (line {} of `series`)", entry.name, entry.line);
        patches.extend(found.with_context(place)?);
    }
    ensure!(base.is_some() || !patches.is_empty(), "`series` lists no patch");
    let checks = Checks::parse(&String::from_utf8_lossy(&text))?;
    Ok(Series { patches: patches.into(), base, checks, is_shipped: false })
}

pub fn load_file(path: &Path, reader: &mut Reader) -> Result<Series> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut mails = read(path, &name, None, reader)?;
    // A mailbox is meant to hold the whole series.
    if ![".mbox", ".mbx"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end)) {
        order::forget_lone_number(&mut mails);
    }
    from_mails(mails, &mut reader.warnings)
}

fn read(path: &Path, name: &str, strip: Option<usize>, reader: &mut Reader) -> Result<Vec<Mail>> {
    mail::read(name, reader.read(path)?, strip)
}

fn from_mails(mails: Vec<Mail>, warnings: &mut Vec<String>) -> Result<Series> {
    let mut covers = mails.iter().filter(|mail| mail.tag.is_cover_letter() && !mail.tag.is_reply);
    let base = covers.find_map(|cover| {
        let text = String::from_utf8_lossy(cover.patch.text());
        text.lines().find_map(|line| series_file::release_after(line, COVER_LETTER_BASE))
    });
    Ok(Series { patches: order::arrange(mails, warnings)?.into(), base, ..Series::default() })
}
