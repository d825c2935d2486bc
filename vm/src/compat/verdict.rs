use crate::suite::Reader;
use crate::suite::libtest::Report;
use crate::verdict::TestResult;
use crate::verdict::capture::text;
use crate::verdict::expectations::Expectation;
use crate::verdict::judge::judge_alone;
use crate::verdict::session::Stage;

/// The result of one of perfsieve's own tests.
#[deprecated = "run `perfsieve vm-test`"]
pub fn judge(name: &str, round: u32, stage: &Stage, expected: Option<&Expectation>) -> TestResult {
    let mut report = Box::<Report>::default();
    for line in text(&stage.output).lines() {
        let _never_objects = report.line(line);
    }
    judge_alone(name, round, stage, report.finish(stage.status()).claim, expected)
}
