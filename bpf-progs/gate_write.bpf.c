// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes write() a window for the event in the slot of the writer's CPU. Noting
 * where each task entered keeps the gates balanced when it migrates, or was
 * already inside when the programs were attached.
 */
#include "gate.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, __u32);
} entered_on SEC(".maps");

/* -1 to sample only inside, +1 to sample only outside. */
int enter_delta;
/* Only this process's calls count, unless it is 0. */
__u32 writer;

SEC("tracepoint/syscalls/sys_enter_write")
int enter_write(void *ctx)
{
	__u64 ids = bpf_get_current_pid_tgid();
	__u32 tid = ids, cpu = bpf_get_smp_processor_id();

	if (writer && writer != ids >> 32)
		return KEEP;
	if (!bpf_map_update_elem(&entered_on, &tid, &cpu, BPF_NOEXIST))
		bpf_perf_event_gate_add((void *)&events, cpu, enter_delta);
	return KEEP;
}

SEC("tracepoint/syscalls/sys_exit_write")
int leave_write(void *ctx)
{
	__u32 tid = bpf_get_current_pid_tgid();
	__u32 *cpu = bpf_map_lookup_elem(&entered_on, &tid);

	if (cpu) {
		bpf_perf_event_gate_add((void *)&events, *cpu, -enter_delta);
		bpf_map_delete_elem(&entered_on, &tid);
	}
	return KEEP;
}
