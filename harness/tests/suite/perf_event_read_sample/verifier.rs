//! What the verifier refuses, and why.

use anyhow::Result;
use perfsieve_harness::{Bpf, objects};
use rstest::rstest;

const READ_ONLY: &str = "only read is supported";
const NOT_THE_CONTEXT: &str = "expected pointer to ctx";
const WRONG_TYPE: &str = "calling kernel function bpf_cast_to_kern_ctx is not allowed";

#[rstest]
#[case::write_to_the_sample("write_sample", READ_ONLY)]
#[case::write_to_the_context("write_kernel_context", READ_ONLY)]
#[case::write_by_a_helper("write_by_helper", "ptr_ expected=fp")]
#[case::stack_argument("cast_stack", NOT_THE_CONTEXT)]
#[case::cast_of_a_cast("cast_twice", NOT_THE_CONTEXT)]
#[case::offset_argument("cast_with_offset", "modified ctx ptr")]
#[case::another_program_type("cast_in_kprobe", WRONG_TYPE)]
fn refuses(#[case] program: &str, #[case] reason: &str) -> Result<()> {
    let log = Bpf::refusal(objects::REFUSED, program)?;

    assert!(log.contains(reason), "{reason:?} is not in the log:\n{log}");
    Ok(())
}
