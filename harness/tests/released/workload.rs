use std::time::Duration;

use perfsieve_harness::workload;

fn items() {
    const _: u64 = workload::PROBED_FUNCTION_SECOND_INSTRUCTION;
    let _: fn(u64) -> u64 = workload::probed_function;
    let _: fn() -> u64 = workload::probed_function_address;
    let _: fn() -> u64 = workload::store_address;
    let _: fn(usize) -> Vec<u64> = workload::store_callchain;
    let _: fn(workload::FreshPages) -> perfsieve_harness::FreshPages = |same| same;
    const _: usize = workload::HUGE_PAGE_SIZE;
    const _: usize = workload::PAGE_SIZE;
    const _: &str = workload::MARKED_SYSCALL_FUNCTION;
    const _: &str = workload::MARKED_SYSCALL_TRACEPOINT;
    let _: fn(u64) = workload::marked_syscall;
    let _: fn(Duration) = workload::spin;
    let _: fn() -> u64 = workload::now;
}
