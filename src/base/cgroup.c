#include "base/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number in a given place after `key`, counting from 0. */
static double nth_figure(const char *path, const char *key, int place)
{
    FILE *file = fopen(path, "re");
    char line[256], *end = NULL;
    double value = NAN;

    if (!file)
        return NAN;
    while (!end && fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            end = line + strlen(key);
    fclose(file);
    for (; end && place >= 0; place--) {
        const char *start = end;

        value = strtod(start, &end);
        if (end == start)
            return NAN; /* "max" */
    }
    return value;
}

double cgroup_read_number(const char *path, const char *key)
{
    return nth_figure(path, key, 0);
}

static double figure(const char *folder, const char *name, const char *key, int place)
{
    char path[PATH_MAX + 32];

    snprintf(path, sizeof path, "%s/%s", folder, name);

    double value = nth_figure(path, key, place);
    return value < 0 ? NAN : value; /* version 1 writes -1 for no limit */
}

/* A missing file gives NaN, which fmin() passes over. So both versions' names are simply tried. */
static void tighten(struct cgroup_limits *limits, const char *folder)
{
    double cpus = fmin(figure(folder, "cpu.max", "", 0) / figure(folder, "cpu.max", "", 1),
                       figure(folder, "cpu.cfs_quota_us", "", 0) /
                           figure(folder, "cpu.cfs_period_us", "", 0));
    double memory =
        fmin(figure(folder, "memory.max", "", 0), figure(folder, "memory.limit_in_bytes", "", 0));
    double used = fmax(figure(folder, "memory.stat", "anon ", 0),
                       figure(folder, "memory.stat", "total_rss ", 0));

    limits->cpus = fmin(limits->cpus, cpus);
    limits->memory = fmin(limits->memory, memory);
    if (!isnan(memory))
        limits->memory_left = fmin(limits->memory_left, fmax(0, memory - fmax(used, 0)));
}

/* A line is "ID:CONTROLLERS:PATH". Inside a container the path may be the host's, with only its
 * last group mounted, as the root; so the walk goes on past folders that are not there. */
static void walk_up(struct cgroup_limits *limits, const char *root, char *line)
{
    char *controllers = strchr(line, ':'), *path = controllers ? strchr(++controllers, ':') : NULL;
    char folder[PATH_MAX];

    if (!path)
        return;
    *path++ = '\0';
    path[strcspn(path, "\n")] = '\0';
    if (*controllers && !strstr(controllers, "cpu") && !strstr(controllers, "memory"))
        return;
    for (char *slash = path + strlen(path); slash; slash = strrchr(path, '/')) {
        *slash = '\0';
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, path);
        tighten(limits, folder);
    }
}

struct cgroup_limits cgroup_limits(const char *root)
{
    struct cgroup_limits limits = {INFINITY, INFINITY, INFINITY};
    char line[PATH_MAX];

    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);

    FILE *groups = fopen(line, "re");
    if (!groups)
        return limits;
    while (fgets(line, sizeof line, groups))
        walk_up(&limits, root, line);
    fclose(groups);
    return limits;
}
