/* SPDX-License-Identifier: GPL-2.0-only */
/* The gate's kfunc, and an array of events to call it on. */
#ifndef GATE_H
#define GATE_H

#include "common.h"

struct bpf_map {
	struct bpf_map *inner_map_meta;
} __attribute__((preserve_access_index));

extern int bpf_perf_event_gate_add(struct bpf_map *map, __u64 index, int delta) __ksym;

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(max_entries, 64);
	__type(key, int);
	__type(value, int);
} events SEC(".maps");

#endif
