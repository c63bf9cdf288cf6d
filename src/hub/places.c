#include "hub/places.h"

#include "base/file.h"
#include "base/mem.h"

#include <libgen.h>
#include <limits.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/statvfs.h>
#include <unistd.h>

char *hub_path(struct arena *arena, struct error *err, const char *format, ...)
{
    char text[PATH_MAX];
    va_list args;

    va_start(args, format);
    int length = vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (length < 0 || (size_t)length >= sizeof text)
        return fail(err, ERR_IO, "a path is too long: %.120s...", text);
    return arena_str(arena, str_of(text), err);
}

const char *hub_getenv(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

/* Expands "~/", which a unit file or a quoted assignment leaves as it is. */
static const char *expanded(const char *path, const char *tail, struct arena *arena,
                            struct error *err)
{
    if (!str_starts_with(str_of(path), STR("~/")))
        return hub_path(arena, err, "%s%s", path, tail);

    const char *home = hub_getenv("HOME");
    const struct passwd *user = home ? NULL : getpwuid(getuid());

    return hub_path(arena, err, "%s%s%s", home ? home : user ? user->pw_dir : "", path + 1, tail);
}

static const char *in_user_cache(const char *tail, struct arena *arena, struct error *err)
{
    const char *cache = hub_getenv("XDG_CACHE_HOME");

    return expanded(cache ? cache : "~/.cache", tail, arena, err);
}

/* The place that `variable` names, or else `tail` under HF_HOME. */
static const char *in_hf_home(const char *variable, const char *tail, struct arena *arena,
                              struct error *err)
{
    const char *own = hub_getenv(variable), *home = hub_getenv("HF_HOME");

    if (own)
        return expanded(own, "", arena, err);
    if (!home)
        home = in_user_cache("/huggingface", arena, err);
    return home ? expanded(home, tail, arena, err) : NULL;
}

const char *hub_models_dir(const struct hub_options *options, struct arena *arena,
                           struct error *err)
{
    if (options->models_dir && *options->models_dir)
        return expanded(options->models_dir, "", arena, err);
    return in_hf_home("HF_HUB_CACHE", "/hub", arena, err);
}

const char *hub_prepared_dir(const struct hub_options *options, struct arena *arena,
                             struct error *err)
{
    const char *own = hub_getenv("UMPIRE_CACHE");

    (void)options; /* the models' folder may be read-only, or shared with other kinds of CPU */
    return own ? expanded(own, "", arena, err) : in_user_cache("/umpire", arena, err);
}

const char *hub_endpoint(struct arena *arena, struct error *err)
{
    const char *given = hub_getenv("HF_ENDPOINT");
    struct str url = str_of(given ? given : "https://huggingface.co");

    if (!str_starts_with(url, STR("https://")) && !str_starts_with(url, STR("http://")))
        return fail(err, ERR_INPUT, "HF_ENDPOINT must start with https:// or http://");
    while (str_ends_with(url, STR("/")))
        url.length--;
    return arena_str(arena, url, err);
}

const char *hub_token(struct arena *arena, struct error *err)
{
    const char *const blank = " \t\r\n";
    const char *token = hub_getenv("HF_TOKEN"), *source = "HF_TOKEN";
    CLEANUP(buffer) struct buffer saved = {0};

    if (!token) {
        source = in_hf_home("HF_TOKEN_PATH", "/token", arena, err);
        if (!source || (file_exists(source) && !file_read(source, 1 << 16, &saved, err)))
            return NULL;
        token = str_without_bom(buffer_str(&saved)).data;
    }
    token += strspn(token, blank);

    size_t length = strcspn(token, blank);
    if (token[length + strspn(token + length, blank)] != '\0')
        return fail(err, ERR_INPUT, "%s must hold one token, with no space in it", source);
    return arena_str(arena, (struct str){token, length}, err);
}

const char *hub_offline_switch(const struct hub_options *options)
{
    static const char *const truths[] = {"1", "on", "yes", "true"};
    const char *value = hub_getenv("HF_HUB_OFFLINE");

    for (size_t i = 0; value && i < COUNT_OF(truths); i++)
        if (strcasecmp(value, truths[i]) == 0)
            return "HF_HUB_OFFLINE";
    return options->offline ? "--offline" : NULL;
}

uint64_t places_disk_free(const char *path)
{
    char copy[PATH_MAX], *place = copy;
    struct statvfs disk;

    snprintf(copy, sizeof copy, "%s", path);
    while (statvfs(place, &disk) != 0) {
        if (strlen(place) <= 1)
            return UINT64_MAX;
        place = dirname(place);
    }
    /* Some network and FUSE file systems report no size at all. */
    return disk.f_blocks > 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
}
