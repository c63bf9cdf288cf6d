/* The limits of this process's control groups, version 1 or 2. It only reads files, so a system
 * without them simply has no limits. */
#pragma once

/* The tightest on the way up to the root; INFINITY where there is none. */
struct cgroup_limits {
    double cpus;
    double memory, memory_left; /* bytes; the page cache counts as left */
};

/* `root` goes before each path: "", except in tests. */
struct cgroup_limits cgroup_limits(const char *root);

/* The number after `key` at the start of a line of a kernel's file; NaN if there is none. */
double cgroup_read_number(const char *path, const char *key);
