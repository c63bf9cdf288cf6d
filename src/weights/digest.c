/* CACHE/digests/HASH-OF-THE-PATH holds the file's digest and then its stamp. */
#include "weights/digest.h"

#include "base/file.h"
#include "base/mem.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

enum { HEX_LENGTH = sizeof(struct digest) - 1, RECENT_FILES = 16 };

bool digest_file_stamp(const char *path, struct digest_file_stamp *out, struct error *err)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return fail(err, ERR_IO, "cannot open %s: %s", path, strerror(errno));
    /* The change time, unlike the modification time, cannot be set back by cp -p or rsync. */
    snprintf(out->text, sizeof out->text, " %ju %jd %jd.%09ld\n", (uintmax_t)status.st_ino,
             (intmax_t)status.st_size, (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    return true;
}

/* NULL if there can be none. */
static char *record_path(const char *path, const char *cache_dir)
{
    char real[PATH_MAX];
    struct digest name;
    struct error ignored;

    if (!cache_dir || !realpath(path, real))
        return NULL;

    struct sha256 hash = sha256_begin();
    sha256_add(&hash, real, strlen(real));
    if (!sha256_end(&hash, &name, &ignored))
        return NULL;
    return mem_printf(&ignored, "%s/digests/%.32s", cache_dir, name.hex);
}

static bool recall(const char *record, const struct digest_file_stamp *stamp, struct digest *out)
{
    CLEANUP(buffer) struct buffer text = {0};
    struct error ignored;

    if (!file_read(record, sizeof *out + sizeof *stamp, &text, &ignored) || !text.data ||
        strspn(text.data, "0123456789abcdef") != HEX_LENGTH ||
        strcmp(text.data + HEX_LENGTH, stamp->text) != 0)
        return false;
    snprintf(out->hex, sizeof out->hex, "%.*s", HEX_LENGTH, text.data);
    return true;
}

/* A failure only costs the next start some time. */
static void remember(char *record, const struct digest_file_stamp *stamp,
                     const struct digest *digest)
{
    char text[sizeof *digest + sizeof *stamp], *slash = strrchr(record, '/');
    struct error ignored;

    snprintf(text, sizeof text, "%s%s", digest->hex, stamp->text);
    *slash = '\0';
    folder_create(record, &ignored);
    *slash = '/';
    file_write(record, str_of(text), &ignored);
}

/* Checking a download and loading it need the same digest, and there may be no cache to share it
 * through. */
static struct {
    pthread_mutex_t lock;
    struct {
        char path[PATH_MAX];
        struct digest_file_stamp stamp;
        struct digest digest;
    } files[RECENT_FILES];
    size_t count;
} recent = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool recall_recent(const char *path, const struct digest_file_stamp *stamp,
                          struct digest *out)
{
    bool found = false;

    pthread_mutex_lock(&recent.lock);
    for (size_t i = 0; i < RECENT_FILES && !found; i++) {
        found = strcmp(recent.files[i].path, path) == 0 &&
                strcmp(recent.files[i].stamp.text, stamp->text) == 0;
        if (found)
            *out = recent.files[i].digest;
    }
    pthread_mutex_unlock(&recent.lock);
    return found;
}

static void remember_recent(const char *path, const struct digest_file_stamp *stamp,
                            const struct digest *digest)
{
    pthread_mutex_lock(&recent.lock);

    size_t i = recent.count++ % RECENT_FILES;

    snprintf(recent.files[i].path, PATH_MAX, "%s", path);
    recent.files[i].stamp = *stamp;
    recent.files[i].digest = *digest;
    pthread_mutex_unlock(&recent.lock);
}

bool digest_file(const char *path, const struct digest_file_stamp *stamp, const char *cache_dir,
                 struct digest *out, struct error *err)
{
    CLEANUP(mem) char *record = record_path(path, cache_dir);
    struct digest_file_stamp after;

    if (record && recall(record, stamp, out))
        return true;
    if ((!recall_recent(path, stamp, out) && !sha256_file(path, out, err)) ||
        !digest_file_stamp(path, &after, err))
        return false;
    if (strcmp(stamp->text, after.text) != 0)
        return fail(err, ERR_MODEL, "%s changed while it was being read", path);
    remember_recent(path, stamp, out);
    if (record)
        remember(record, stamp, out);
    return true;
}
