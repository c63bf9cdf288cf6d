#include "hub/hub.h"

#include "base/file.h"
#include "base/mem.h"

#include <stdlib.h>

bool hub_locate(const char *model, const struct hub_options *options, struct located *out,
                struct arena *arena, struct error *err)
{
    (void)options;
    if (!folder_exists(model) && !file_exists(model))
        return fail(err, ERR_MODEL, "%s is neither a folder nor a file", model);
    *out = (struct located){arena_str(arena, str_of(model), err)};
    return out->path;
}

const char *hub_prepared_dir(const struct hub_options *options, struct arena *arena,
                             struct error *err)
{
    const char *own = getenv("UMPIRE_CACHE"), *home = getenv("HOME");
    CLEANUP(mem)
    char *path = own ? mem_strdup(own, err) : mem_printf(err, "%s/.cache/umpire", home);

    (void)options;
    return path ? arena_str(arena, str_of(path), err) : NULL;
}

const json_t *catalogue_profiles(struct error *err)
{
    (void)err;
    return json_object();
}
