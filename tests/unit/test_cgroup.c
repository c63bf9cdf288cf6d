#include "unit.h"

#include "base/cgroup.h"
#include "base/file.h"
#include "base/mem.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int make_root(void **state)
{
    static char root[32];

    snprintf(root, sizeof root, "/tmp/umpire-cgroup-XXXXXX");
    *state = mkdtemp(root);
    return !*state;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *root, const char *folder, const char *name, const char *text)
{
    struct error err;
    CLEANUP(mem) char *parent = mem_printf(&err, "%s/%s", root, folder);
    CLEANUP(mem) char *path = mem_printf(&err, "%s/%s", parent, name);

    assert_true(folder_create(parent, &err) && file_write(path, str_of(text), &err));
}

static void expect(const char *root, double cpus, double memory, double memory_left)
{
    struct cgroup_limits found = cgroup_limits(root);

    if (found.cpus != cpus || found.memory != memory || found.memory_left != memory_left)
        fail_msg("%g CPUs, %g bytes, %g left", found.cpus, found.memory, found.memory_left);
}

static void a_system_without_groups_has_no_limits(void **state)
{
    expect(*state, INFINITY, INFINITY, INFINITY);
}

static void version_2_takes_the_tightest_ancestor(void **state)
{
    put(*state, "proc/self", "cgroup", "0::/pods/one\n");
    put(*state, "sys/fs/cgroup/pods/one", "cpu.max", "max 100000\n");
    put(*state, "sys/fs/cgroup/pods/one", "memory.max", "max\n");
    expect(*state, INFINITY, INFINITY, INFINITY);

    put(*state, "sys/fs/cgroup/pods", "cpu.max", "150000 100000\n");
    put(*state, "sys/fs/cgroup/pods", "memory.max", "9000\n");
    put(*state, "sys/fs/cgroup/pods", "memory.stat", "anon_thp 1\nanon 8000\nfile 900\n");
    put(*state, "sys/fs/cgroup/pods/one", "memory.max", "4000\n");
    expect(*state, 1.5, 4000, 1000);
}

static void version_1_in_a_container_that_sees_the_host_s_path(void **state)
{
    put(*state, "proc/self", "cgroup", "5:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n1:pids:/\n");
    put(*state, "sys/fs/cgroup/cpu,cpuacct", "cpu.cfs_period_us", "100000\n");
    put(*state, "sys/fs/cgroup/cpu,cpuacct", "cpu.cfs_quota_us", "-1\n");
    expect(*state, INFINITY, INFINITY, INFINITY);

    put(*state, "sys/fs/cgroup/cpu,cpuacct", "cpu.cfs_quota_us", "400000\n");
    put(*state, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "5000\n");
    put(*state, "sys/fs/cgroup/memory", "memory.stat", "rss 1\ntotal_rss 2000\n");
    expect(*state, 4, 5000, 3000);
}

#define IN_A_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_ROOT(a_system_without_groups_has_no_limits),
        IN_A_ROOT(version_2_takes_the_tightest_ancestor),
        IN_A_ROOT(version_1_in_a_container_that_sees_the_host_s_path),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
