// SPDX-License-Identifier: GPL-2.0-only
/* Misuses of the cast. The verifier must refuse each. */
#include "sample.h"

SEC("perf_event")
int write_sample(struct bpf_perf_event_data *ctx)
{
	sample_of(ctx)->period = 1;
	return KEEP;
}

SEC("perf_event")
int write_kernel_context(struct bpf_perf_event_data *ctx)
{
	struct bpf_perf_event_data_kern *kctx = bpf_cast_to_kern_ctx(ctx);

	kctx->data = NULL;
	return KEEP;
}

SEC("perf_event")
int write_by_helper(struct bpf_perf_event_data *ctx)
{
	bpf_get_current_comm(&sample_of(ctx)->period, sizeof(__u64));
	return KEEP;
}

SEC("perf_event")
int cast_stack(struct bpf_perf_event_data *ctx)
{
	__u64 local = 0;

	return sample_of((void *)&local)->period;
}

SEC("perf_event")
int cast_twice(struct bpf_perf_event_data *ctx)
{
	return sample_of(bpf_cast_to_kern_ctx(ctx))->period;
}

SEC("perf_event")
int cast_with_offset(struct bpf_perf_event_data *ctx)
{
	return sample_of((void *)ctx + 8)->period;
}

SEC("kprobe")
int cast_in_kprobe(void *ctx)
{
	bpf_cast_to_kern_ctx(ctx);
	return 0;
}
