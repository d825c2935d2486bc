use std::fmt::Debug;
use std::ops::Range;
use std::os::raw::{c_longlong, c_uchar, c_uint, c_ulonglong};

use perfsieve_harness::Plain;
use perfsieve_harness::shared::{
    self, __s64, __u8, __u32, __u64, observer_action, observer_plan, sample_view, sample_window,
};

use crate::is;

fn items() {
    const _: u32 = shared::OBSERVER_PLANS;
    const _: u32 = shared::OBSERVER_VIEWS;
    const _: u32 = shared::OBSERVER_FRAMES;
    const _: u32 = shared::OBSERVER_RAW_BYTES;
    const _: observer_action = shared::ACTION_NONE;
    const _: observer_action = shared::ACTION_GET_KERNEL_STACK;
    const _: observer_action = shared::ACTION_GET_USER_STACK;
    const _: observer_action = shared::ACTION_GET_USER_STACK_ID;
    const _: observer_action = shared::ACTION_GET_TASK_STACK;
    const _: observer_action = shared::ACTION_UNWIND_TWICE;
    const _: observer_action = shared::ACTION_OUTPUT;
}

fn __u8(value: c_uchar) -> __u8 {
    value
}

fn __u32(value: c_uint) -> __u32 {
    value
}

fn __s64(value: c_longlong) -> __s64 {
    value
}

fn __u64(value: c_ulonglong) -> __u64 {
    value
}

fn observer_action(value: c_uint) -> observer_action {
    value
}

fn observer_plan(value: observer_plan)
where
    observer_plan: Clone + Copy + Debug + Default + PartialEq + Plain + Send + Sync,
{
    let observer_plan { loads, action } = value;
    is::<__u64>(loads);
    is::<observer_action>(action);
}

fn sample_view(value: sample_view)
where
    sample_view: Clone + Copy + Debug + Default + PartialEq + Plain + Send + Sync,
{
    let sample_view {
        flags,
        ip,
        pid,
        tid,
        time,
        addr,
        id,
        stream_id,
        period,
        weight,
        data_src,
        transaction,
        phys_addr,
        cgroup,
        data_page_size,
        code_page_size,
        cpu,
        has_branches,
        context_addr,
        cookie,
        action_result,
        frames,
        raw_size,
        callchain,
        raw,
    } = value;
    is::<__u64>(flags);
    is::<__u64>(ip);
    is::<__u32>(pid);
    is::<__u32>(tid);
    is::<__u64>(time);
    is::<__u64>(addr);
    is::<__u64>(id);
    is::<__u64>(stream_id);
    is::<__u64>(period);
    is::<__u64>(weight);
    is::<__u64>(data_src);
    is::<__u64>(transaction);
    is::<__u64>(phys_addr);
    is::<__u64>(cgroup);
    is::<__u64>(data_page_size);
    is::<__u64>(code_page_size);
    is::<__u32>(cpu);
    is::<__u32>(has_branches);
    is::<__u64>(context_addr);
    is::<__u64>(cookie);
    is::<__s64>(action_result);
    is::<__u64>(frames);
    is::<__u64>(raw_size);
    is::<[__u64; 64]>(callchain);
    is::<[__u8; 128]>(raw);
}

fn sample_window(value: sample_window)
where
    sample_window:
        Clone + Copy + Debug + Default + From<Range<u64>> + PartialEq + Plain + Send + Sync,
{
    let sample_window { start, end, pid } = value;
    is::<__u64>(start);
    is::<__u64>(end);
    is::<__u32>(pid);
}
