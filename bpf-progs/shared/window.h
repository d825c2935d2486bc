/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SHARED_WINDOW_H
#define SHARED_WINDOW_H

#include <linux/types.h>

/* The samples that a program keeps: start <= addr < end, and pid unless it is 0. */
struct sample_window {
	__u64 start;
	__u64 end;
	__u32 pid;
};

#endif
