// SPDX-License-Identifier: GPL-2.0-only
/*
 * Many fast calls of request() and a few slow ones, each between two USDT probes.
 *
 *   calls many CALLS FAST_STEPS SLOW_STEPS SLEEP_MS | long | coroutines | strays | stopped
 */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <time.h>
#include <ucontext.h>
#include "pages.h"

/* tests/suite/slow_calls/mod.rs has these too. */
enum block { NOWHERE, IN_FAST, IN_SLOW };
#define NR_THREADS	8
#define NR_SLOW		10
#define LONG_FAULTS	5000
#define SLOW_RESULT	(-2)

/* As <sys/sdt.h> would make it, with a signed argument of 4 bytes in a register or memory. */
#define PROBE(name, argument) do {							\
	if (name##_semaphore)								\
		asm volatile("990: nop\n"						\
			     ".pushsection .note.stapsdt, \"\", \"note\"\n"		\
			     ".balign 4\n"						\
			     ".4byte 8, 992f - 991f, 3\n"				\
			     ".asciz \"stapsdt\"\n"					\
			     "991: .8byte 990b, 0, " #name "_semaphore\n"		\
			     ".asciz \"calls\", \"" #name "\", \"-4@%0\"\n"		\
			     "992: .balign 4\n"						\
			     ".popsection" : : "nor" (argument) : "memory");		\
} while (0)

static volatile unsigned short start_semaphore __attribute__((used, section(".probes")));
static volatile unsigned short done_semaphore __attribute__((used, section(".probes")));

static long nr_calls, fast_steps, slow_steps, sleep_ms = 1000;
static int nr_slow;
static FILE *done;

static void touch(enum block block, int index)
{
	*(volatile char *)page(block, index) = 1;
}

static void touch_anew(enum block block, int index)
{
	touch(block, index);
	CHECK(!madvise(page(block, index), PAGE, MADV_DONTNEED));
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

FUNCTION void spin(long steps)
{
	for (volatile long step = 0; step < steps; step++)
		;
}

FUNCTION void doze(void)
{
	CHECK(!usleep(sleep_ms * 1000));
}

/* Each slow call has two pages of its own, for its start and for its end. */
static void slowly(void (*wait)(void))
{
	int first = 2 * __atomic_fetch_add(&nr_slow, 1, __ATOMIC_RELAXED);

	touch(IN_SLOW, first);
	spin(slow_steps);
	wait();
	touch(IN_SLOW, first + 1);
}

FUNCTION int request(int index, void (*wait)(void))
{
	if (wait) {
		slowly(wait);
		return SLOW_RESULT;
	}
	touch_anew(IN_FAST, index % NR_THREADS);
	spin(fast_steps);
	return index;
}

/* A busy host can make any call slow, so note each that may have been. */
static void serve(int index, void (*wait)(void))
{
	int cost = wait ? SLOW_RESULT : index;
	long start = now(), end;

	PROBE(start, cost);
	request(index, wait);
	PROBE(done, 0);
	end = now();
	if (wait || end - start >= sleep_ms * 1000000L)
		fprintf(done, "%d %d %ld %ld\n", !!wait, gettid(), start, end);
	touch_anew(NOWHERE, index % NR_THREADS);
}

static void *serve_many(void *first)
{
	long apart = nr_calls / NR_SLOW;

	for (long index = (long)first; index < nr_calls; index += NR_THREADS)
		serve(index, index % apart == index / apart ? doze : NULL);
	return NULL;
}

static void many(char **numbers)
{
	pthread_t threads[NR_THREADS];

	nr_calls = atol(numbers[0]);
	fast_steps = atol(numbers[1]);
	slow_steps = atol(numbers[2]);
	sleep_ms = atol(numbers[3]);
	for (long i = 0; i < NR_THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, serve_many, (void *)i));
	for (int i = 0; i < NR_THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

static void fault_often(void)
{
	for (int i = 0; i < LONG_FAULTS; i++)
		touch_anew(IN_SLOW, BLOCK_PAGES - 1);
}

static ucontext_t scheduler, coroutine;
static jmp_buf escape;

static void yield(void)
{
	CHECK(!swapcontext(&coroutine, &scheduler));
}

static void serve_and_yield(void)
{
	serve(0, yield);
}

static void *resume(void *unused)
{
	CHECK(!swapcontext(&scheduler, &coroutine));
	return unused;
}

static void doze_and_escape(void)
{
	doze();
	longjmp(escape, 1);
}

/* One slow call is suspended and ends on another thread. One is left by longjmp(). */
static void coroutines(void)
{
	static char stack[1 << 18];
	pthread_t thread;

	CHECK(!getcontext(&coroutine));
	coroutine.uc_stack = (stack_t) { .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &scheduler;
	makecontext(&coroutine, serve_and_yield, 0);
	resume(NULL);
	serve(1, NULL);
	doze();
	CHECK(!pthread_create(&thread, NULL, resume, NULL) && !pthread_join(thread, NULL));

	if (!setjmp(escape))
		serve(2, doze_and_escape);
	serve(3, NULL);
}

static void strays(void)
{
	PROBE(done, 0);
	PROBE(done, 0);
	PROBE(start, 0);
	touch(NOWHERE, NR_THREADS);
	doze();
	serve(0, doze);
}

static void hang(void)
{
	doze();
	CHECK(!fclose(done) && !rename("times", "done"));
	ppoll(NULL, 0, NULL, NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	done = fopen("times", "w");
	CHECK(done);
	map_pages();
	meet_perf(argc, argv);

	if (!strcmp(argv[1], "many") && argc == 6) {
		many(argv + 2);
	} else if (!strcmp(argv[1], "long")) {
		serve(0, fault_often);
	} else if (!strcmp(argv[1], "coroutines")) {
		coroutines();
	} else if (!strcmp(argv[1], "strays")) {
		strays();
	} else {
		serve(0, NULL);
		serve(1, hang);
	}
	CHECK(!fclose(done) && !rename("times", "done"));
	return 0;
}
