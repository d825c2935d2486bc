/* SPDX-License-Identifier: GPL-2.0-only */
/* What every program includes, once. */
#ifndef COMMON_H
#define COMMON_H

#include <stdbool.h>
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <linux/perf_event.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define DROP 0
#define KEEP 1

char LICENSE[] SEC("license") = "GPL";

#endif
