// SPDX-License-Identifier: GPL-2.0-only
/* The programs that the benchmarks measure. They do nothing else, not even count. */
#include "sample.h"

struct sample_window window;

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} next SEC(".maps");

SEC("perf_event")
int drop_without_cast(struct bpf_perf_event_data *ctx)
{
	return DROP;
}

SEC("perf_event")
int tail_call(struct bpf_perf_event_data *ctx)
{
	bpf_tail_call(ctx, &next, 0);
	return KEEP;
}

SEC("perf_event")
int test_pid_and_addr(struct bpf_perf_event_data *ctx)
{
	struct perf_sample_data *data = sample_of(ctx);

	return has_fields(data, PERF_SAMPLE_TID | PERF_SAMPLE_ADDR) &&
	       in_window(&window, data->tid_entry.pid, data->addr);
}
