// SPDX-License-Identifier: GPL-2.0-only
/* The programs that the benchmarks measure. They do nothing else, not even count. */
#include "sample.h"

struct sample_window window;

SEC("perf_event")
int drop_without_cast(struct bpf_perf_event_data *ctx)
{
	return DROP;
}

SEC("perf_event")
int test_pid_and_addr(struct bpf_perf_event_data *ctx)
{
	struct perf_sample_data *data = sample_of(ctx);

	return has_fields(data, PERF_SAMPLE_TID | PERF_SAMPLE_ADDR) &&
	       in_window(&window, data->tid_entry.pid, data->addr);
}
