use std::os::raw::{c_uint, c_ulong};

use perfsieve_harness::uapi::{self, perf_event_series_ioctl, perf_gate_index};

fn items() {
    const _: u32 = uapi::PERF_ATTACH_CGROUP_MAX;
    const _: perf_event_series_ioctl = uapi::PERF_EVENT_IOC_ATTACH_CGROUP;
    const _: perf_event_series_ioctl = uapi::PERF_EVENT_IOC_READ_CGROUP;
    const _: perf_event_series_ioctl = uapi::PERF_EVENT_IOC_SET_GATE;
    const _: perf_gate_index = uapi::PERF_GATE_CURRENT_CPU;
    const _: perf_gate_index = uapi::PERF_GATE_ALL_SLOTS;
}

fn perf_event_series_ioctl(value: c_uint) -> perf_event_series_ioctl {
    value
}

fn perf_gate_index(value: c_ulong) -> perf_gate_index {
    value
}
