//! Weighs what a program or subtest has printed against how it has ended.

use perfsieve_protocol::{SKIP_STATUS, Status};

use crate::verdict::judge::Claim;

/// A program's exit status, or the result line that follows nested TAP.
pub(super) enum Ending {
    Success,
    Skip(String),
    KnownFailure(String),
    /// The failures of its parts may explain this.
    Failure {
        reason: String,
        status: i32,
    },
    Death(String),
}

#[derive(Clone)]
pub(super) struct Part {
    pub name: String,
    pub claim: Claim,
    /// Among the results of all levels.
    pub position: usize,
    /// Whether it is in one of the kernel's dialects.
    pub is_the_kernels: bool,
}

/// What a document has said.
#[derive(Default)]
pub(super) struct Findings {
    pub has_tap: bool,
    pub parts: Vec<Part>,
    /// Of its own level.
    pub failures: usize,
    /// The first breach of the protocol.
    pub breach: Option<String>,
    pub bail_out: Option<String>,
    /// Why it is skipped, if it has no parts.
    pub skips_all: Option<String>,
    pub needs_a_test: bool,
}

impl Ending {
    pub fn of_program(status: Option<Status>) -> Ending {
        match status {
            Some(Status::Code(0)) => Ending::Success,
            Some(Status::Code(SKIP_STATUS)) => Ending::Skip(String::new()),
            Some(exit @ Status::Code(status)) => {
                Ending::Failure { reason: exit.to_string(), status }
            }
            Some(signal @ Status::Signal(_)) => Ending::Death(signal.to_string()),
            None => Ending::Death("it never ended".to_owned()),
        }
    }

    /// kselftest's runner passes a program's end on as `# exit=N` or `# TIMEOUT`.
    pub fn of_result(claim: Claim) -> Ending {
        let reason = match claim {
            Claim::Pass => return Ending::Success,
            Claim::Skip(reason) => return Ending::Skip(reason),
            Claim::KnownFailure(reason) => return Ending::KnownFailure(reason),
            Claim::PartsFailed => "not ok".to_owned(),
            Claim::Fail(reason) => reason,
        };
        let remark = reason.strip_prefix("not ok: ").unwrap_or_default();
        if remark.starts_with("TIMEOUT") || remark.starts_with("ERROR") {
            return Ending::Death(reason);
        }
        let status = remark.strip_prefix("exit=").and_then(|it| it.parse().ok()).unwrap_or(1);
        Ending::Failure { reason, status }
    }
}

impl Part {
    pub fn has_failed(&self) -> bool {
        matches!(self.claim, Claim::Fail(_))
    }
}

impl Findings {
    pub fn note_breach(&mut self, breach: Option<String>) {
        self.breach = self.breach.take().or(breach);
    }

    pub fn conclude(self, ending: Ending) -> (Claim, Vec<Part>) {
        let Findings { mut parts, failures, breach, bail_out, skips_all, needs_a_test, .. } = self;
        let failed = parts.iter().filter(|part| part.has_failed()).count();
        // Test::More, and many a script, exit with the number of failures.
        let is_explained = |status: i32| {
            failed > 0
                && usize::try_from(status).is_ok_and(|it| [1, failed, failures].contains(&it))
        };
        let skip_reason = |part: &Part| match &part.claim {
            Claim::Skip(reason) => Some(reason.clone()),
            _ => None,
        };
        let has_bailed_out = bail_out.is_some();
        let claim = match (ending, bail_out.or(breach)) {
            (Ending::Death(reason), _) => Claim::Fail(reason),
            (Ending::KnownFailure(reason), _) => {
                parts.retain(|part| part.claim != Claim::PartsFailed);
                for part in parts.iter_mut().filter(|part| part.has_failed()) {
                    part.claim = Claim::KnownFailure(reason.clone());
                }
                Claim::KnownFailure(reason)
            }
            // A kselftest that finds that it cannot go on leaves its plan unmet.
            (Ending::Skip(reason), _) if failed == 0 && !has_bailed_out => {
                let said = parts.iter().rev().find_map(skip_reason).or(skips_all);
                Claim::Skip(said.filter(|_| reason.is_empty()).unwrap_or(reason))
            }
            (Ending::Failure { reason, status: 2.. }, Some(breach)) => {
                Claim::Fail(format!("{reason}; {breach}"))
            }
            (_, Some(breach)) => Claim::Fail(breach),
            (Ending::Failure { reason, status }, _) if !is_explained(status) => Claim::Fail(reason),
            _ if failed > 0 => Claim::PartsFailed,
            _ if parts.is_empty() => match skips_all {
                Some(reason) => Claim::Skip(reason),
                None if needs_a_test => Claim::Fail("its TAP has no test".to_owned()),
                None => Claim::Pass,
            },
            _ if parts.iter().all(|part| matches!(part.claim, Claim::Skip(_))) => {
                Claim::Skip("each of its parts was skipped".to_owned())
            }
            _ => Claim::Pass,
        };
        (claim, parts)
    }
}
