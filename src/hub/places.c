#include "hub/places.h"

#include "base/file.h"
#include "base/log.h"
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

static bool is_switched_on(const char *variable)
{
    static const char *const truths[] = {"1", "on", "yes", "true"};
    const char *value = hub_getenv(variable);

    for (size_t i = 0; value && i < COUNT_OF(truths); i++)
        if (strcasecmp(value, truths[i]) == 0)
            return true;
    return false;
}

/* Appends the value of the $NAME or ${NAME} that opens `text`, and gives its length there; 0 if it
 * is not one that is set. */
static size_t add_variable(struct buffer *out, const char *text)
{
    char name[128];
    int length = 0;

    if (sscanf(text, "${%127[^}]}%n", name, &length) != 1)
        sscanf(text, "$%127[A-Za-z0-9_]%n", name, &length);

    const char *value = length > 0 ? getenv(name) : NULL;
    if (value)
        buffer_add(out, str_of(value));
    return value ? (size_t)length : 0;
}

/* Expands "~" and variables, which a unit file or a quoted assignment leaves as they are. */
static const char *expanded(const char *path, const char *tail, struct arena *arena,
                            struct error *err)
{
    CLEANUP(buffer) struct buffer out = {0};

    if (path[0] == '~' && (path[1] == '/' || path[1] == '\0')) {
        const char *home = hub_getenv("HOME");
        const struct passwd *user = home ? NULL : getpwuid(getuid());

        buffer_add(&out, str_of(user ? user->pw_dir : home ? home : ""));
        path++;
    }
    while (*path) {
        size_t used = *path == '$' ? add_variable(&out, path) : 0;

        if (used == 0)
            buffer_add_char(&out, *path);
        path += used > 0 ? used : 1;
    }
    return buffer_check(&out, err) ? hub_path(arena, err, "%s%s", buffer_str(&out).data, tail)
                                   : NULL;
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
    return in_hf_home(hub_getenv("HF_HUB_CACHE") ? "HF_HUB_CACHE" : "HUGGINGFACE_HUB_CACHE", "/hub",
                      arena, err);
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

static const char *only_token(struct str text, const char *source, struct arena *arena,
                              struct error *err)
{
    const char *const blank = " \t\r\n";
    const char *start = text.data + strspn(text.data, blank), *end = start;

    while (*end > ' ' && *end <= '~')
        end++;
    if (end + strspn(end, blank) != text.data + text.length)
        return fail(err, ERR_INPUT, "%s must hold one token, in plain ASCII", source);
    return arena_str(arena, (struct str){start, (size_t)(end - start)}, err);
}

/* Public models need no token, so a file that cannot be used stops nothing. */
static const char *saved_token(struct arena *arena, struct error *err)
{
    const char *path = in_hf_home("HF_TOKEN_PATH", "/token", arena, err), *token = NULL;
    CLEANUP(buffer) struct buffer saved = {0};

    if (!path || !file_exists(path))
        return path ? "" : NULL;
    if (file_read(path, 1 << 16, &saved, err))
        token = only_token(str_without_bom(buffer_str(&saved)), path, arena, err);
    if (token || err->kind == ERR_MEMORY)
        return token;
    log_warning("%s; going on without a token", err->message);
    return "";
}

const char *hub_token(struct arena *arena, struct error *err)
{
    const char *variable = hub_getenv("HF_TOKEN") ? "HF_TOKEN" : "HUGGING_FACE_HUB_TOKEN";
    const char *given = hub_getenv(variable);

    if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return "";

    const char *token = given ? only_token(str_of(given), variable, arena, err) : "";
    return !token || *token ? token : saved_token(arena, err);
}

const char *hub_offline_switch(const struct hub_options *options)
{
    const char *variable = hub_getenv("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";

    if (is_switched_on(variable))
        return variable;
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
