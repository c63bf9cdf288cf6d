/* What the operating system lets this process use. Calls that only Linux has live in host.c,
 * each beside a portable counterpart. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The CPUs in the affinity mask, held to the cgroup's quota. */
size_t host_cpu_count(void);

/* Bytes of memory: the machine's, held to the cgroup's limit, and what is not yet in use. */
uint64_t host_memory_total(void);
uint64_t host_memory_available(void);

/* This process's resident bytes, now and at their highest. */
uint64_t host_resident(void);
uint64_t host_resident_peak(void);

/* Zeroed pages, huge where possible, that cost memory only once they are touched. */
void *host_pages_alloc(size_t bytes, struct error *err);
void host_pages_free(void *pages, size_t bytes);

/* Asks for huge pages under a mapping, where the system and its file system have them. */
void host_pages_prefer_huge(const void *pages, size_t size);

/* Leaves pages out of any child. A fork can make a direct read that is under way miss them. */
void host_pages_keep_private(void *pages, size_t size);

/* Says that a read-only file mapping need not stay resident. */
void host_pages_release(const void *pages, size_t size);

/* Opens an open file again, for reads that pass by the system's cache and must be in whole blocks.
 * Gives -1 where the system or the file system has none. */
int host_reopen_uncached(int fd);

/* For a process that runs long. Left alone, glibc keeps the most that each thread has ever used.
 * The first makes it give back large blocks as they are freed, and the second all others now. */
void host_heap_keep_little(void);
void host_heap_trim(void);

/* Runs this program again, with one more NAME=VALUE in its environment, and gives its process id
 * or 0. It has only standard error, a process group of its own and no use for SIGHUP. On Linux it
 * is killed when the calling thread ends. */
int host_start_self(const char *const *words, const char *variable, struct error *err);

/* Makes this process give way to others, under a name that `top` shows. Call it before any thread
 * starts. */
void host_run_in_background(const char *name);

/* From now on this thread, and those that it starts, run only when a CPU has nothing else to do. */
void host_thread_make_idle(void);

/* Whether an Arm CPU has the SDOT instruction. */
bool host_has_arm_dot_product(void);
