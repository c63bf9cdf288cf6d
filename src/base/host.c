#include "base/host.h"

#include "base/cgroup.h"
#include "base/mem.h"
#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#if defined(__linux__)
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

enum { HUGE_PAGE = 2 << 20, LOW_PRIORITY = 10 };

#if !defined(__linux__)
extern char **environ;
#endif

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

size_t host_cpu_count(void)
{
    double cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);

#if defined(__linux__)
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cpus = CPU_COUNT(&allowed);
#endif
    return (size_t)fmax(1, fmin(cpus, round(cgroup_limits("").cpus)));
}

uint64_t host_memory_total(void)
{
    double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)page_size();

    return (uint64_t)fmin(machine, cgroup_limits("").memory);
}

uint64_t host_memory_available(void)
{
    double machine = cgroup_read_number("/proc/meminfo", "MemAvailable:") * 1024;

    /* fmin() passes over the NaN of a system without that file. */
    return (uint64_t)fmin(fmin(machine, (double)host_memory_total()),
                          cgroup_limits("").memory_left);
}

uint64_t host_resident_peak(void)
{
    double peak = cgroup_read_number("/proc/self/status", "VmHWM:") * 1024;
    struct rusage usage = {0};

    if (!isnan(peak))
        return (uint64_t)peak;
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_maxrss; /* in bytes on macOS */
}

uint64_t host_resident(void)
{
    double resident = cgroup_read_number("/proc/self/status", "VmRSS:") * 1024;

    return isnan(resident) ? host_resident_peak() : (uint64_t)resident;
}

/* Huge pages need an aligned start, so map a little more and give back both ends. */
void *host_pages_alloc(size_t bytes, struct error *err)
{
    size_t size = round_up(max_size(bytes, 1), page_size());
    char *mapped = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (mapped == MAP_FAILED)
        return fail(err, ERR_MEMORY, "cannot reserve %zu MB of memory: %s", bytes / 1000000,
                    strerror(errno));

    size_t before = round_up((uintptr_t)mapped, HUGE_PAGE) - (uintptr_t)mapped;
    if (before > 0)
        munmap(mapped, before);
    munmap(mapped + before + size, HUGE_PAGE - before);
    host_pages_prefer_huge(mapped + before, size);
    return mapped + before;
}

void host_pages_free(void *pages, size_t bytes)
{
    if (pages)
        munmap(pages, max_size(bytes, 1));
}

void host_pages_prefer_huge(const void *pages, size_t size)
{
#if defined(MADV_HUGEPAGE)
    madvise((void *)pages, size, MADV_HUGEPAGE);
#else
    (void)pages, (void)size;
#endif
}

void host_pages_keep_private(void *pages, size_t size)
{
#if defined(MADV_DONTFORK)
    madvise(pages, size, MADV_DONTFORK);
#else
    (void)pages, (void)size;
#endif
}

void host_pages_release(const void *pages, size_t size)
{
    madvise((void *)pages, size, MADV_DONTNEED);
}

int host_reopen_uncached(int fd)
{
#if defined(__linux__)
    char path[32]; /* its own may name another file by now */

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, O_RDONLY | O_CLOEXEC | O_DIRECT);
#else
    (void)fd;
    return -1;
#endif
}

void host_heap_keep_little(void)
{
#if defined(__GLIBC__)
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
#endif
}

void host_heap_trim(void)
{
#if defined(__GLIBC__)
    malloc_trim(0);
#endif
}

/* Between fork() and exec, so it calls only what a signal handler may. */
static _Noreturn void become_self(char *const *words, char **variables, pid_t parent)
{
    int nothing = open("/dev/null", O_RDWR);
    sigset_t none;

    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    setpgid(0, 0);
    signal(SIGHUP, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = variables;
#if defined(__linux__)
    closefrom(STDERR_FILENO + 1);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        execv("/proc/self/exe", words);
#else
    (void)parent;
    execvp(words[0], words);
#endif
    _exit(127);
}

int host_start_self(const char *const *words, const char *variable, struct error *err)
{
    size_t count = 0, name = strcspn(variable, "=") + 1;

    while (environ[count])
        count++;

    CLEANUP(mem) char **variables = mem_alloc(count + 2, sizeof *variables, err);
    if (!variables)
        return 0;
    variables[0] = (char *)variable;
    for (size_t i = 0, kept = 1; i < count; i++)
        if (strncmp(environ[i], variable, name) != 0)
            variables[kept++] = environ[i];

    pid_t parent = getpid(), child = fork();
    if (child == 0)
        become_self((char *const *)words, variables, parent);
    if (child < 0)
        error_set(err, ERR_IO, "cannot start a process: %s", strerror(errno));
    return child < 0 ? 0 : child;
}

void host_run_in_background(const char *name)
{
#if defined(__linux__)
    prctl(PR_SET_NAME, name);
#else
    (void)name;
#endif
    setpriority(PRIO_PROCESS, 0, LOW_PRIORITY);
}

void host_thread_make_idle(void)
{
#if defined(__linux__)
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
#endif
}

bool host_has_arm_dot_product(void)
{
#if defined(__aarch64__) && defined(__linux__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif defined(__aarch64__) && defined(__APPLE__)
    int has = 0;
    size_t size = sizeof has;

    return sysctlbyname("hw.optional.arm.FEAT_DotProd", &has, &size, NULL, 0) == 0 && has;
#else
    return false;
#endif
}
