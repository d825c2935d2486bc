//! Puts the OOM killer's deeds into words. They are no fault of the kernel's.

pub(super) fn notice_for(message: &str) -> Option<String> {
    const ADVICE: &str = "give it more with --memory";
    if message.starts_with("Out of memory and no killable processes") {
        return Some(format!("the guest ran out of memory; {ADVICE}"));
    }
    let (cause, rest) = message.split_once(": Killed process ")?;
    let (victim, _) = rest.rsplit_once(" total-vm:")?;
    let killed = format!("and the kernel killed process {victim}");
    Some(if cause.starts_with("Memory cgroup") {
        format!("a cgroup reached its memory limit, {killed}")
    } else {
        format!("the guest ran out of memory, {killed}; {ADVICE}")
    })
}
