#include "review/scratch_folder.h"

#include "base/file.h"
#include "base/mem.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

/* A younger one may be about to be locked. */
enum { LEFT_SECONDS = 60 };

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void remove_if_left(const char *parent, const char *name)
{
    CLEANUP(mem) char *path = mem_printf(&(struct error){0}, "%s/%s", parent, name);
    int folder = path ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    struct stat status;

    if (folder < 0)
        return;
    if (fstat(folder, &status) == 0 && status.st_mtime < time(NULL) - LEFT_SECONDS &&
        flock(folder, LOCK_EX | LOCK_NB) == 0)
        remove_tree(path);
    close(folder);
}

static void remove_left_folders(const char *parent)
{
    DIR *listing = opendir(parent);

    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (str_starts_with(str_of(entry->d_name), STR("version-")))
            remove_if_left(parent, entry->d_name);
    closedir(listing);
}

bool scratch_folder_create(struct scratch_folder *out, const struct hub_options *hub,
                           struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    const char *cache = hub_prepared_dir(hub, &arena, err);
    CLEANUP(mem) char *path = cache ? mem_printf(err, "%s/version-XXXXXX", cache) : NULL;

    if (!path || !folder_create(cache, err))
        return false;
    remove_left_folders(cache);
    if (!mkdtemp(path) || (out->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail(err, ERR_IO, "cannot make a folder in %s: %s", cache, strerror(errno));
    flock(out->lock, LOCK_EX);
    out->path = TAKE(path);
    return true;
}

void scratch_folder_cleanup(struct scratch_folder *folder)
{
    if (!folder->path)
        return;
    remove_tree(folder->path);
    close(folder->lock);
    mem_free(folder->path);
}
