//! Puts mails in order by their `[PATCH v2 3/7]` tags, and checks that they make one whole series.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use super::mail::Mail;
use super::patch::Patch;
use super::tag::Part;
use super::thread;

/// Takes a file that holds one patch as just that, whichever part of a series it once was.
pub fn forget_lone_number(mails: &mut [Mail]) {
    if let [only] = mails
        && !only.tag.is_cover_letter()
    {
        only.tag.part = None;
    }
}

/// The patches among `mails`, in order.
pub fn arrange(mut mails: Vec<Mail>, warnings: &mut Vec<String>) -> Result<Vec<Patch>> {
    take_numbers_from_titles(&mut mails);
    close_open_totals(&mut mails);
    warnings.extend(mails.iter().filter_map(Mail::sign_of_loss));
    warnings.extend(mails.iter().filter_map(Mail::quotation_warning));
    let has_replies = mails.iter().any(|mail| mail.tag.is_reply);
    mails.retain(|Mail { tag, patch, .. }| {
        !tag.is_reply && (tag.is_cover_letter() || !patch.diff.files().is_empty())
    });
    ensure!(!mails.is_empty() || !has_replies, "there are replies, but no patch");
    ensure!(!mails.is_empty(), "there is no unified diff in it");
    thread::leave_out_bystanders(&mut mails, warnings);
    thread::check_resends(&mails)?;
    let versions: BTreeSet<usize> = mails.iter().map(|mail| mail.tag.version).collect();
    if let [first, .., last] = Vec::from_iter(versions)[..] {
        bail!("there are two versions of the series at once, v{first} and v{last}: keep one");
    }
    let is_numbered = mails.iter().any(|mail| mail.tag.part.is_some());
    if is_numbered { arrange_numbered(mails) } else { Ok(without_copies(mails)) }
}

/// A commit's own subject may end in `(1/2)`, so that counts only if the whole series is numbered so.
fn take_numbers_from_titles(mails: &mut [Mail]) {
    let patches = || mails.iter().filter(|mail| !mail.patch.diff.files().is_empty());
    let totals =
        BTreeSet::from_iter(patches().map(|mail| Some(Part::in_title(&mail.patch.subject)?.total)));
    let is_one_series = totals.len() == 1 && !totals.contains(&None) && mails.len() > 1;
    if is_one_series && mails.iter().all(|mail| mail.tag.part.is_none()) {
        for mail in mails {
            mail.tag.part = Part::in_title(&mail.patch.subject);
        }
    }
}

/// A series numbered as in `2/n` ends with its highest part.
fn close_open_totals(mails: &mut [Mail]) {
    let originals = mails.iter_mut().filter(|mail| !mail.tag.is_reply);
    let mut parts = Vec::from_iter(originals.filter_map(|mail| mail.tag.part.as_mut()));
    let known = parts.iter().map(|part| part.total).find(|total| *total > 0);
    let total = known.or(parts.iter().map(|part| part.number).max()).unwrap_or(0);
    parts.iter_mut().filter(|part| part.total == 0).for_each(|part| part.total = total);
}

fn arrange_numbered(mails: Vec<Mail>) -> Result<Vec<Patch>> {
    const HINT: &str = "keep one series, or list the patches in a `series` file";
    let total = mails.iter().find_map(|mail| mail.tag.part).map_or(0, |part| part.total);
    let mut parts: BTreeMap<usize, Patch> = BTreeMap::new();
    for Mail { tag, patch, .. } in mails {
        let subject = &patch.subject;
        let number = match tag.part {
            Some(part) if part.total == total => part.number,
            // The only patch under a cover letter may go without a number.
            None if total == 1 => 1,
            _ => bail!("{subject:?} is not part of the same series of {total}: {HINT}"),
        };
        if parts.get(&number).is_some_and(|other| other.diff != patch.diff) {
            bail!("there are two versions of part {number}/{total} at once ({subject:?}): {HINT}");
        }
        parts.entry(number).or_insert(patch);
    }
    parts.remove(&0);
    // A late addition such as 8/7 extends the series.
    let last = parts.keys().next_back().map_or(total, |last| total.max(*last)).max(1);
    let missing = (1..=last).filter(|number| !parts.contains_key(number));
    match &missing.take(10).map(|number| format!("{number}/{total}")).collect::<Vec<_>>()[..] {
        [] => Ok(parts.into_values().collect()),
        [part] => bail!("part {part} is missing"),
        several => bail!("parts {} are missing", several.join(", ")),
    }
}

/// Keeps the order, and drops the second copy of a mail that arrived by two routes.
fn without_copies(mails: Vec<Mail>) -> Vec<Patch> {
    let mut patches: Vec<Patch> = mails.into_iter().map(|mail| mail.patch).collect();
    patches.dedup_by(|copy, first| copy.subject == first.subject && copy.diff == first.diff);
    patches
}
