//! Ends each stage of a boot in the kernel log.

use anyhow::Result;
use perfsieve_agent::Settings;
use perfsieve_protocol::{Job, Plan};
use rustix::thread::{MembarrierCommand, membarrier};

pub struct Stages {
    prefix: String,
}

impl Stages {
    pub fn after_boot(plan: &Plan, _settings: &Settings) -> Result<Stages> {
        let mut stages = Stages { prefix: plan.checkpoint_prefix() };
        stages.checkpoint("booted")?;
        Ok(stages)
    }

    /// The job and all its children are gone, and its exit is yet to be reported.
    pub fn after_job(&mut self, job: &Job) -> Result<()> {
        self.checkpoint(&format!("end of {:.200}", job.name))
    }

    pub fn before_done(&mut self) -> Result<()> {
        // Wait for an RCU grace period, so that what the last job freed can still raise a report.
        // A kernel without the call only loses that chance.
        let _ = membarrier(MembarrierCommand::Global);
        self.checkpoint("done")
    }

    fn checkpoint(&mut self, text: &str) -> Result<()> {
        crate::log(&format!("{}{text}", self.prefix))
    }
}
