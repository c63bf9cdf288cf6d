#include "roster/selection.h"

#include "roster/names.h"

static bool add_model(struct selection *s, const char *name, struct error *err)
{
    struct model_spec spec = config_resolve_model(s->config, name, &s->options);

    for (size_t i = 0; i < s->count; i++)
        if (strcmp(s->models[i].name, spec.name) == 0)
            return true;
    if (!spec.source)
        return true;
    if (!mem_reserve(&s->models, &s->capacity, s->count + 1, sizeof *s->models, err))
        return false;
    s->models[s->count++] = spec;
    return true;
}

static bool add_pair(struct selection *s, const struct pair_spec *pair, struct error *err)
{
    for (size_t i = 0; i < pair->model_count; i++)
        if (!add_model(s, pair->models[i], err))
            return false;
    return true;
}

static bool add_name(struct selection *s, const char *name, struct error *err)
{
    const struct profile_spec *profile = config_profile(s->config, name);
    bool ok = profile ? add_pair(s, &profile->own, err) : add_model(s, name, err);

    for (size_t type = 0; ok && profile && type < QUESTION_TYPES; type++)
        ok = add_pair(s, &profile->by_type[type], err);
    return ok;
}

bool selection_read(struct selection *s, const struct roster_options *given,
                    const char *const *names, size_t count, struct error *err)
{
    s->config = config_load(given->config_path, err);
    if (!s->config)
        return false;
    s->options = config_merge_options(s->config, given);
    s->hub = s->options.hub;
    if (count == 0 && !(names = names_to_serve(&count, given, s->config, &s->arena, err)))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct name_parts parts;

        if (!names_parse(&parts, names[i], &s->arena, err) || !add_name(s, parts.first, err) ||
            (parts.second && !add_name(s, parts.second, err)))
            return false;
    }
    return true;
}

void selection_cleanup(struct selection *selection)
{
    mem_free(selection->models);
    config_destroy(selection->config);
    arena_cleanup(&selection->arena);
}
