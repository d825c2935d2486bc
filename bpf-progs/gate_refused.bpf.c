// SPDX-License-Identifier: GPL-2.0-only
/* Calls of the gate's kfunc that the verifier must refuse. */
#include "gate.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, __u64);
} numbers SEC(".maps");

SEC("kprobe")
int other_map_type(void *ctx)
{
	return bpf_perf_event_gate_add((void *)&numbers, 0, 1);
}

SEC("kprobe")
int null_map(void *ctx)
{
	return bpf_perf_event_gate_add(NULL, 0, 1);
}

/* A struct bpf_map * to the verifier, but of a map that it does not know. */
SEC("kprobe")
int loaded_map_pointer(void *ctx)
{
	struct bpf_map *map = (void *)&events;

	return bpf_perf_event_gate_add(map->inner_map_meta, 0, 1);
}

SEC("socket")
int other_program_type(void *ctx)
{
	return bpf_perf_event_gate_add((void *)&events, 0, 1);
}
