// SPDX-License-Identifier: GPL-2.0-only
/* Keeps samples by pid and address, and counts its verdicts. */
#include "sample.h"

struct sample_window window;
__u64 kept;
__u64 dropped;

SEC("perf_event")
int keep_window(struct bpf_perf_event_data *ctx)
{
	struct perf_sample_data *data = sample_of(ctx);

	if (has_fields(data, PERF_SAMPLE_TID | PERF_SAMPLE_ADDR) &&
	    in_window(&window, data->tid_entry.pid, data->addr)) {
		__sync_fetch_and_add(&kept, 1);
		return KEEP;
	}
	__sync_fetch_and_add(&dropped, 1);
	return DROP;
}
