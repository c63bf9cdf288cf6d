#include "train/workspace.h"

#include "base/mem.h"
#include "base/size_text.h"
#include "family/tuned_file.h"
#include "roster/member.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAGED "new"
#define SPENT_STATE "spent"
#define SET_ASIDE "old" /* the target, while it is replaced in two steps */

const char *const workspace_tokenizer_files[] = {"tokenizer.json",
                                                 "tokenizer_config.json",
                                                 "special_tokens_map.json",
                                                 "added_tokens.json",
                                                 "vocab.txt",
                                                 "vocab.json",
                                                 "merges.txt",
                                                 "spm.model",
                                                 "sentencepiece.bpe.model",
                                                 NULL};

static const char *const model_files[] = {
    TUNED_FILE, "config.json", "model.safetensors", OWN_CALIBRATION, OWN_CALIBRATION_INT8, NULL};
static const char *const own_files[] = {WORKSPACE_STATE, WORKSPACE_LABELS, SPENT_STATE,
                                        STAGED,          SET_ASIDE,        NULL};

struct joined_path {
    char text[PATH_MAX + NAME_MAX + 2];
};

static struct joined_path join(const char *folder, const char *name)
{
    struct joined_path path;

    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static bool fail_to(const char *verb, const char *path, struct error *err)
{
    return fail(err, ERR_IO, "cannot %s %s: %s", verb, path, strerror(errno));
}

/* A draft that a killed run left counts as its file. */
static bool is_listed(const char *name, const char *const *names)
{
    const char *suffix = strstr(name, ".umpire-");
    struct str stem = {name, suffix ? (size_t)(suffix - name) : strlen(name)};

    while (*names && !str_is(stem, *names))
        names++;
    return *names;
}

static bool is_model_file(const char *name)
{
    return is_listed(name, model_files) || is_listed(name, workspace_tokenizer_files);
}

static bool is_own_file(const char *name)
{
    return is_listed(name, own_files);
}

static bool is_nothing(const char *name)
{
    (void)name;
    return false;
}

static const char *next_name(DIR *listing)
{
    const struct dirent *entry;

    while (listing && (entry = readdir(listing)))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

static bool check_holds_only(const char *folder, bool (*belongs)(const char *name),
                             struct error *err)
{
    DIR *listing = opendir(folder);
    const char *name;

    if (!listing)
        return errno == ENOENT || fail_to("use the folder", folder, err);
    while ((name = next_name(listing)) && belongs(name))
        continue;
    if (name)
        error_set(err, ERR_IO,
                  "%s holds %s, which `umpire tune` did not write and would remove; move that, or "
                  "name another folder",
                  folder, name);
    closedir(listing);
    return !name;
}

/* Anything else in it stays, and the folder with it. */
static void remove_folder(const char *folder, bool (*belongs)(const char *name))
{
    DIR *listing = opendir(folder);

    for (const char *name; (name = next_name(listing));)
        if (belongs(name))
            workspace_remove(folder, name);
    if (listing)
        closedir(listing);
    rmdir(folder);
}

void workspace_remove(const char *folder, const char *name)
{
    unlink(join(folder, name).text);
}

static bool check_target(const struct workspace *w, struct error *err)
{
    struct stat target, beside;

    if (stat(w->target, &target) == 0 && stat(w->path, &beside) == 0 &&
        target.st_dev != beside.st_dev)
        return fail(err, ERR_IO,
                    "%s is a mount point, which cannot be replaced; name a folder in it",
                    w->target);
    return check_holds_only(w->target, tuned_is_folder(w->target) ? is_model_file : is_nothing,
                            err);
}

static bool take_lock(struct workspace *w, struct error *err)
{
    struct stat status;

    if (mkdir(w->path, 0700) != 0 && errno != EEXIST)
        return fail_to("create", w->path, err);
    w->lock = open(w->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (w->lock < 0)
        return fail_to("use the folder", w->path, err);
    if (fstat(w->lock, &status) != 0 || status.st_uid != geteuid())
        error_set(err, ERR_IO, "%s is another user's", w->path);
    else if (flock(w->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        error_set(err, ERR_IO, "another `umpire tune` is writing %s", w->target);
    else
        w->locked = check_holds_only(w->path, is_own_file, err);
    if (!w->locked)
        close(w->lock);
    return w->locked;
}

bool workspace_open(struct workspace *w, const char *target, const char *input, struct error *err)
{
    char real[PATH_MAX];
    struct str name = str_of(realpath(target, real) ? real : target); /* not a link, but its end */

    while (name.length > 1 && str_ends_with(name, STR("/")))
        name.length--;
    w->input = input;
    if (!(w->target = mem_printf(err, "%.*s", (int)name.length, name.data)) ||
        !(w->path = mem_printf(err, "%s.tuning", w->target)) ||
        !(w->staged = mem_printf(err, "%s/" STAGED, w->path)) || !check_target(w, err) ||
        !take_lock(w, err))
        return false;
    if (!folder_exists(w->target))
        rename(join(w->path, SET_ASIDE).text, w->target);
    remove_folder(join(w->path, SET_ASIDE).text, is_model_file);
    return check_target(w, err) &&
           (mkdir(w->staged, 0777) == 0 || errno == EEXIST || fail_to("create", w->staged, err));
}

void workspace_cleanup(struct workspace *w)
{
    if (w->locked && !file_exists(join(w->path, WORKSPACE_STATE).text)) {
        remove_folder(w->staged, is_model_file);
        if (!file_exists(join(w->path, WORKSPACE_LABELS).text))
            remove_folder(w->path, is_own_file);
    }
    if (w->locked)
        close(w->lock);
    mem_free(w->target);
    mem_free(w->path);
    mem_free(w->staged);
}

static uint64_t size_of(const char *folder, const char *name)
{
    struct stat status;

    return stat(join(folder, name).text, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool workspace_check_room(const struct workspace *w, uint64_t bytes, struct error *err)
{
    uint64_t held = size_of(w->path, WORKSPACE_STATE) + size_of(w->staged, "model.safetensors");
    uint64_t room = places_disk_free(w->path);

    return bytes <= held || bytes - held <= room ||
           fail(err, ERR_IO, "tuning needs %s of disk beside %s, and %s is free",
                size_text(bytes - held).text, w->target, size_text(room).text);
}

bool workspace_draft(struct draft *draft, const struct workspace *w, const char *folder,
                     const char *name, struct error *err)
{
    return draft_open_private(draft, join(folder, name).text, w->input, err);
}

bool workspace_write(const struct workspace *w, const char *folder, const char *name,
                     struct str content, struct error *err)
{
    return file_write_private(join(folder, name).text, content, w->input, err);
}

/* It lets in only those who may read its files, and whom the folder before it let in. */
static void set_mode(const struct workspace *w)
{
    struct stat file, old;

    if (stat(join(w->staged, TUNED_FILE).text, &file) != 0)
        return;

    mode_t mode = (file.st_mode & 0777) | (file.st_mode & 0444) >> 2;

    if (stat(w->target, &old) == 0)
        mode &= chown(w->staged, (uid_t)-1, old.st_gid) == 0 ? old.st_mode : 0;
    chmod(w->staged, mode | S_IRWXU);
}

static void sync_folder(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

/* Some file systems, such as NFS, cannot exchange two names. The next run mends a kill between
 * the two steps that it then takes. */
static bool replace_target(const struct workspace *w)
{
    struct joined_path aside = join(w->path, SET_ASIDE);

#if defined(RENAME_EXCHANGE)
    if (renameat2(AT_FDCWD, w->staged, AT_FDCWD, w->target, RENAME_EXCHANGE) == 0)
        return true;
#endif
    if (rename(w->target, aside.text) != 0 && errno != ENOENT)
        return false;
    if (rename(w->staged, w->target) == 0)
        return true;

    int cause = errno;

    rename(aside.text, w->target);
    errno = cause;
    return false;
}

bool workspace_publish(struct workspace *w, struct error *err)
{
    if (!check_target(w, err))
        return false;
    set_mode(w);
    sync_folder(w->staged);

    /* The state must never be found beside the old folder's weights. */
    struct joined_path state = join(w->path, WORKSPACE_STATE), spent = join(w->path, SPENT_STATE);

    rename(state.text, spent.text);
    if (!replace_target(w)) {
        fail_to("replace", w->target, err);
        rename(spent.text, state.text);
        return false;
    }
    sync_folder(join(w->target, "..").text);
    remove_folder(join(w->path, SET_ASIDE).text, is_model_file);
    workspace_remove(w->path, WORKSPACE_LABELS);
    return true;
}
