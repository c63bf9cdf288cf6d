#include "base/file.h"

#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_to(const char *verb, const char *path, struct error *err)
{
    error_set(err, ERR_IO, "cannot %s %s: %s", verb, path, strerror(errno));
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

bool draft_open(struct draft *draft, const char *path, struct error *err)
{
    static atomic_uint serial;
    char target[PATH_MAX];
    struct stat old;
    bool exists = stat(path, &old) == 0;

    /* Replace what a link points to, not the link. */
    *draft = (struct draft){.path = mem_strdup(realpath(path, target) ? target : path, err)};
    if (!draft->path)
        return false;
    if (exists && !S_ISREG(old.st_mode)) {
        draft->stream = fopen(path, "wbe");
        return draft->stream || fail_to("write", path, err);
    }
    draft->temporary = mem_printf(err, "%s.%ld-%u.tmp", draft->path, (long)getpid(), serial++);
    if (!draft->temporary)
        return false;
    draft->stream = fopen(draft->temporary, "w+bxe");
    if (!draft->stream) {
        fail_to("write", path, err);
        mem_free(TAKE(draft->temporary));
        return false;
    }
    if (exists && fchmod(fileno(draft->stream), old.st_mode & 0777) != 0)
        return fail_to("write", path, err);
    return true;
}

bool draft_commit(struct draft *draft, struct error *err)
{
    if (fflush(draft->stream) != 0 || ferror(draft->stream))
        return fail_to("write", draft->path, err);
    if (draft->temporary &&
        (fsync(fileno(draft->stream)) != 0 || rename(draft->temporary, draft->path) != 0))
        return fail_to("write", draft->path, err);
    mem_free(TAKE(draft->temporary));
    return true;
}

void draft_cleanup(struct draft *draft)
{
    if (draft->stream)
        fclose(draft->stream);
    if (draft->temporary)
        unlink(draft->temporary);
    mem_free(draft->temporary);
    mem_free(draft->path);
    *draft = (struct draft){0};
}

bool file_write(const char *path, struct str content, struct error *err)
{
    CLEANUP(draft) struct draft draft = {0};

    if (!draft_open(&draft, path, err))
        return false;
    fwrite(content.data, 1, content.length, draft.stream);
    return draft_commit(&draft, err);
}
