// SPDX-License-Identifier: GPL-2.0-only
/* A filter on a tracepoint's raw data, and tracing programs to run beside filters. */
#include "sample.h"

/* The record of a syscalls/sys_enter_* tracepoint. */
struct syscall_entry {
	__u64 common;
	__s32 number;
	__u64 first_argument;
};

__u64 runs;
__u64 argument_sum;
/* What the tracing programs return. */
__u32 verdict;

SEC("perf_event")
int keep_odd_arguments(struct bpf_perf_event_data *ctx)
{
	struct perf_sample_data *data = sample_of(ctx);
	struct syscall_entry entry;

	if (!has_fields(data, PERF_SAMPLE_RAW) || data->raw->frag.size < sizeof(entry))
		return DROP;
	if (bpf_probe_read_kernel(&entry, sizeof(entry), data->raw->frag.data))
		return DROP;
	return entry.first_argument & 1;
}

SEC("tracepoint")
int on_syscall(struct syscall_entry *entry)
{
	__sync_fetch_and_add(&runs, 1);
	__sync_fetch_and_add(&argument_sum, entry->first_argument);
	return verdict;
}

/* A system call's function takes the caller's registers. */
SEC("kprobe")
int on_kprobe(struct pt_regs *regs)
{
	struct pt_regs *caller = (void *)PT_REGS_PARM1(regs);
	__u64 argument = 0;

	bpf_probe_read_kernel(&argument, sizeof(argument), &PT_REGS_PARM1(caller));
	__sync_fetch_and_add(&runs, 1);
	__sync_fetch_and_add(&argument_sum, argument);
	return verdict;
}

SEC("uprobe")
int on_uprobe(struct pt_regs *regs)
{
	__sync_fetch_and_add(&runs, 1);
	__sync_fetch_and_add(&argument_sum, PT_REGS_PARM1(regs));
	return verdict;
}
