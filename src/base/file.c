#include "base/file.h"

#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DRAFTS_SWEPT = 8, MAX_DRAFTS = 1000 };

static bool fail_to(const char *verb, const char *path, struct error *err)
{
    error_set(err, ERR_IO, "cannot %s %s: %s%s", verb, path, strerror(errno),
              errno == EFBIG ? " (see `ulimit -f`)" : "");
    return false;
}

bool file_exists(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool folder_exists(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool folder_create(const char *path, struct error *err)
{
    CLEANUP(mem) char *partial = mem_printf(err, "%s/", path);

    if (!partial)
        return false;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!folder_exists(partial) && mkdir(partial, 0777) != 0 && errno != EEXIST)
            return fail_to("create", partial, err);
        *slash = '/';
    }
    return true;
}

static bool read_stream(FILE *stream, const char *name, size_t limit, struct buffer *out,
                        struct error *err)
{
    char piece[16384];
    size_t total = 0, size;

    while ((size = fread(piece, 1, sizeof piece, stream)) > 0) {
        total += size;
        if (total > limit)
            return fail(err, ERR_INPUT, "%s is larger than the limit of %zu bytes", name, limit);
        buffer_add(out, (struct str){piece, size});
    }
    return ferror(stream) ? fail_to("read", name, err) : buffer_check(out, err);
}

bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err)
{
    if (strcmp(path, "-") == 0)
        return read_stream(stdin, "standard input", limit, out, err);

    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail_to("open", path, err);

    bool ok = read_stream(stream, path, limit, out, err);
    fclose(stream);
    return ok;
}

bool stream_write(FILE *stream, const char *name, struct str content, struct error *err)
{
    return (fwrite(content.data, 1, content.length, stream) == content.length &&
            fflush(stream) == 0) ||
           fail_to("write", name, err);
}

static bool map_descriptor(int fd, const char *path, struct mapping *out, struct error *err)
{
    struct stat status;

    if (fstat(fd, &status) != 0)
        return fail_to("read", path, err);
    if (!S_ISREG(status.st_mode))
        return fail(err, ERR_IO, "%s is not a regular file", path);
    if (status.st_size == 0)
        return true;

    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return fail_to("map", path, err);
    *out = (struct mapping){data, (size_t)status.st_size, fd};
    return true;
}

bool file_map(const char *path, struct mapping *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not block us */

    *out = (struct mapping){0};
    if (fd < 0)
        return fail_to("open", path, err);

    bool ok = map_descriptor(fd, path, out, err);
    if (!out->data)
        close(fd);
    return ok;
}

void mapping_cleanup(struct mapping *mapping)
{
    if (mapping->data) {
        munmap((void *)mapping->data, mapping->size);
        close(mapping->fd);
    }
    *mapping = (struct mapping){0};
}

bool mapping_copy(const struct mapping *mapping, const void *bytes, size_t size, void *out)
{
    off_t offset = (const char *)bytes - (const char *)mapping->data;

    return pread(mapping->fd, out, size, offset) == (ssize_t)size;
}

/* The permissions that a file of `group` may have, if it is to let in nobody whom `like` keeps out.
 * A folder lets in whoever may search it. */
static mode_t mode_within(const struct stat *like, gid_t group)
{
    mode_t members = like->st_mode >> 3 & 7, others = like->st_mode & 7;

    if (S_ISDIR(like->st_mode)) {
        members = members & 1 ? 7 : 0;
        others = others & 1 ? 7 : 0;
    }
    if (like->st_gid != group)
        members = others = members & others;
    return S_IRWXU | members << 3 | others;
}

/* An input is also guarded by the folders above it, except those that guard the output too. */
static mode_t mode_within_input(const char *input, const char *output, gid_t group)
{
    char from[PATH_MAX], to[PATH_MAX];
    struct stat status;

    /* The folders above a redirected standard input are unknown. */
    if (strcmp(input, "-") == 0 || !realpath(input, from) || !realpath(output, to) ||
        stat(from, &status) != 0 || !S_ISREG(status.st_mode))
        return S_IRWXU;

    mode_t mode = mode_within(&status, group);
    for (char *slash; (slash = strrchr(from, '/')) && strncmp(from, to, slash - from + 1) != 0;) {
        *slash = '\0';
        mode &= stat(from, &status) == 0 ? mode_within(&status, group) : S_IRWXU;
    }
    return mode;
}

/* `old` is the file that the draft replaces. Either it or `input` may be NULL. */
static mode_t final_mode(const struct draft *draft, const struct stat *old, const char *input)
{
    int fd = fileno(draft->stream);
    struct stat own;
    mode_t mode;

    if (fstat(fd, &own) != 0)
        return 0600;
    if (old) {
        if (fchown(fd, (uid_t)-1, old->st_gid) == 0)
            own.st_gid = old->st_gid;
        mode = old->st_mode & mode_within(old, own.st_gid);
    } else {
        mode_t mask = umask(077);

        umask(mask);
        mode = 0666 & ~mask;
    }
    return input ? mode & mode_within_input(input, draft->temporary, own.st_gid) : mode;
}

static bool is_named(int fd, const char *name)
{
    struct stat held, named;

    return fstat(fd, &held) == 0 && lstat(name, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

/* A writer holds a lock on its draft, so one that can be locked was left by a killed run. */
static void remove_if_abandoned(const char *name)
{
    int fd = open(name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && is_named(fd, name))
        unlink(name);
    close(fd);
}

/* Gives -1, with EEXIST if another writer has the name. */
static int create_locked(const char *name, mode_t mode)
{
    int fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    if (fd < 0)
        return -1;

    /* Until it is locked, another writer may take it for abandoned. */
    bool lost = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!lost && is_named(fd, name))
        return fd;
    close(fd);
    errno = EEXIST;
    return -1;
}

/* Drafts are numbered from 0, so that the next writer knows where to look for leftovers. */
static bool create_temporary(struct draft *draft, mode_t mode, struct error *err)
{
    for (unsigned number = 0; !draft->stream || number < DRAFTS_SWEPT; number++) {
        CLEANUP(mem) char *name = mem_printf(err, "%s.umpire-%u.tmp", draft->path, number);

        if (!name)
            return false;
        remove_if_abandoned(name);
        if (draft->stream)
            continue;

        int fd = create_locked(name, mode);
        if (fd < 0 && errno == EEXIST && number < MAX_DRAFTS)
            continue;
        if (fd < 0)
            return fail_to("write", draft->path, err);
        draft->temporary = TAKE(name);
        if (!(draft->stream = fdopen(fd, "w+b"))) {
            close(fd);
            return fail(err, ERR_MEMORY, "out of memory");
        }
    }
    return true;
}

bool draft_open_private(struct draft *draft, const char *path, const char *input, struct error *err)
{
    char target[PATH_MAX];
    struct stat old;
    bool exists = stat(path, &old) == 0;

    /* Replace what a link points to, not the link. */
    *draft =
        (struct draft){.path = mem_strdup(realpath(path, target) ? target : path, err), .mode = -1};
    if (!draft->path)
        return false;
    if (exists && !S_ISREG(old.st_mode)) {
        draft->stream = fopen(path, "wbe");
        return draft->stream || fail_to("write", path, err);
    }
    if (!create_temporary(draft, exists || input ? 0600 : 0666, err))
        return false;
    if (exists || input)
        draft->mode = (int)final_mode(draft, exists ? &old : NULL, input);
    return true;
}

bool draft_open(struct draft *draft, const char *path, struct error *err)
{
    return draft_open_private(draft, path, NULL, err);
}

bool draft_commit(struct draft *draft, struct error *err)
{
    if (fflush(draft->stream) != 0 || ferror(draft->stream))
        return fail_to("write", draft->path, err);
    if (draft->mode >= 0) /* where this fails, as on FAT, the file stays its owner's */
        fchmod(fileno(draft->stream), (mode_t)draft->mode);
    if (draft->temporary &&
        (fsync(fileno(draft->stream)) != 0 || rename(draft->temporary, draft->path) != 0))
        return fail_to("write", draft->path, err);
    mem_free(TAKE(draft->temporary));
    return true;
}

void draft_cleanup(struct draft *draft)
{
    if (draft->temporary)
        unlink(draft->temporary);
    if (draft->stream)
        fclose(draft->stream);
    mem_free(draft->temporary);
    mem_free(draft->path);
    *draft = (struct draft){0};
}

bool file_write_private(const char *path, struct str content, const char *input, struct error *err)
{
    CLEANUP(draft) struct draft draft = {0};

    if (!draft_open_private(&draft, path, input, err))
        return false;
    return stream_write(draft.stream, path, content, err) && draft_commit(&draft, err);
}

bool file_write(const char *path, struct str content, struct error *err)
{
    return file_write_private(path, content, NULL, err);
}
