//! Sorts out the mails of a thread that hold a diff, but are no part of its series.

use anyhow::{Result, bail};

use super::mail::Mail;
use super::tag::Label;

/// Drops notices that a patch was merged, and unnumbered mails beside a whole numbered series.
pub fn leave_out_bystanders(mails: &mut Vec<Mail>, warnings: &mut Vec<String>) {
    let version = version_of_whole_series(mails);
    let is_bystander = |mail: &Mail| {
        let mut namesakes = mails.iter().filter(|other| other.patch.subject == mail.patch.subject);
        if mail.tag.part.is_some() || mail.is_patch_file {
            return false;
        }
        if mail.tag.label == Label::Merged {
            return version.is_some() || namesakes.any(|other| other.tag.label != Label::Merged);
        }
        // A later version, of the series or of one part, may be the one that is wanted.
        version.is_some_and(|version| mail.tag.version <= version)
            && !namesakes
                .any(|other| other.tag.part.is_some() && other.patch.diff != mail.patch.diff)
    };
    let verdicts: Vec<bool> = mails.iter().map(is_bystander).collect();
    let mut verdicts = verdicts.into_iter();
    for Mail { patch, .. } in mails.extract_if(.., |_| verdicts.next() == Some(true)) {
        warnings.push(format!("the unnumbered mail {:?} is left out of the series", patch.subject));
    }
}

/// The version of the numbered mails, if all their parts are there.
fn version_of_whole_series(mails: &[Mail]) -> Option<usize> {
    let numbered = || mails.iter().filter_map(|mail| Some((mail.tag.part?, mail.tag.version)));
    let (first, version) = numbered().next()?;
    let is_there = |number| numbered().any(|(part, _)| part.number == number);
    (1..=first.total.max(1)).all(is_there).then_some(version)
}

/// Two patches may share a subject, but a `RESEND` replaces the first.
pub fn check_resends(mails: &[Mail]) -> Result<()> {
    let unnumbered =
        |label| mails.iter().filter(move |m| m.tag.part.is_none() && m.tag.label == label);
    for Mail { patch: resent, .. } in unnumbered(Label::Resend) {
        let subject = &resent.subject;
        if unnumbered(Label::Patch)
            .any(|m| m.patch.subject == *subject && m.patch.diff != resent.diff)
        {
            bail!("there are two versions of {subject:?} at once, one of them a RESEND: keep one");
        }
    }
    Ok(())
}
