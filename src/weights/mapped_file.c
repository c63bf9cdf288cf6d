#include "weights/mapped_file.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#define st_mtim st_mtimespec
#endif

enum { MAX_MAPPED_FILES = 4096 };

/* The signal handler reads these, so they are in a fixed table. */
struct guarded_range {
    atomic_bool taken, damaged;
    _Atomic(char *) start; /* NULL until `size` is set */
    atomic_size_t size;
    _Atomic int64_t modified, changed, links; /* as last found intact */
};

static struct guarded_range ranges[MAX_MAPPED_FILES];
static struct sigaction earlier_action;

/* On return the read is tried again: from zeros, or under the earlier action if it is not ours. */
static void on_bus_error(int number, siginfo_t *info, void *unused)
{
    int saved = errno;

    (void)unused;
    for (struct guarded_range *r = ranges; r < ranges + MAX_MAPPED_FILES; r++) {
        char *start = r->start;

        if (!start || (uintptr_t)info->si_addr - (uintptr_t)start >= r->size)
            continue;
        r->damaged = true;
        if (mmap(start, r->size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            MAP_FAILED)
            break;
        errno = saved;
        return;
    }
    sigaction(number, &earlier_action, NULL);
    if (info->si_code <= 0) /* sent by kill(), so there is no read to raise it again */
        raise(number);
}

static void handle_bus_errors(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};

    sigaction(SIGBUS, &action, &earlier_action);
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static void remember(struct guarded_range *r, const struct stat *status)
{
    r->modified = nanoseconds(status->st_mtim);
    r->changed = nanoseconds(status->st_ctim);
    r->links = (int64_t)status->st_nlink;
}

bool mapped_file_open(struct mapped_file *file, const char *path, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct stat status;

    *file = (struct mapped_file){0};
    pthread_once(&once, handle_bus_errors);
    if (!file_map(path, &file->mapping, err))
        return false;
    if (!file->mapping.data)
        return true;
    if (fstat(file->mapping.fd, &status) != 0)
        return fail(err, ERR_IO, "cannot read %s: %s", path, strerror(errno));
    for (struct guarded_range *r = ranges; r < ranges + MAX_MAPPED_FILES; r++) {
        if (atomic_exchange(&r->taken, true))
            continue;
        remember(r, &status);
        r->damaged = false;
        r->size = file->mapping.size;
        r->start = (char *)file->mapping.data;
        file->range = r;
        return true;
    }
    return fail(err, ERR_IO, "cannot map %s: %d files are mapped already", path, MAX_MAPPED_FILES);
}

void mapped_file_cleanup(struct mapped_file *file)
{
    if (file->range) {
        file->range->start = NULL;
        file->range->taken = false;
    }
    file->range = NULL;
    mapping_cleanup(&file->mapping);
}

/* A writer can set the modification time back, but not the change time. That also moves when a link
 * is added or removed, as in every upgrade by rename, which should not cost a read. */
static bool may_be_written(const struct guarded_range *r, const struct stat *status)
{
    return nanoseconds(status->st_mtim) != r->modified ||
           (nanoseconds(status->st_ctim) != r->changed && (int64_t)status->st_nlink == r->links);
}

bool mapped_file_is_intact(const struct mapped_file *file, bool (*has_content)(const void *context),
                           const void *context)
{
    struct guarded_range *r = file->range;
    struct stat status;

    if (!r)
        return true;
    if (r->damaged || fstat(file->mapping.fd, &status) != 0)
        return false;
    if ((size_t)status.st_size != r->size || (may_be_written(r, &status) && !has_content(context)))
        r->damaged = true;
    remember(r, &status);
    return !r->damaged;
}
