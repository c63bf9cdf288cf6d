#include "roster/selection.h"

#include "base/file.h"

enum { MOST_NESTING = 8 };

static bool add_model(struct selection *s, struct model_spec spec, struct error *err)
{
    for (size_t i = 0; i < s->count; i++)
        if (strcmp(s->models[i].name, spec.name) == 0)
            return true;
    if (!spec.source)
        return true;
    if (!mem_reserve(&s->models, &s->capacity, s->count + 1, sizeof *s->models, err))
        return false;
    if (s->forced_precision || !spec.precision)
        spec.precision = s->forced_precision ? s->forced_precision : s->config->options.precision;
    s->models[s->count++] = spec;
    return true;
}

static bool add_name(struct selection *s, const char *name, int depth, struct error *err)
{
    const struct model_spec *model = config_model(s->config, name);
    const struct profile_spec *profile = config_profile(s->config, name);
    const char *plus = strchr(name, '+');

    if (depth > MOST_NESTING)
        return fail(err, ERR_INPUT, "%s: profiles and pairs are nested too deeply", name);
    if (model)
        return add_model(s, *model, err);
    if (profile) {
        for (size_t i = 0; i < profile->model_count; i++)
            if (!add_name(s, profile->models[i], depth + 1, err))
                return false;
        return true;
    }
    if (!plus || file_exists(name) || folder_exists(name))
        return add_model(s, (struct model_spec){.name = name, .source = name}, err);

    const char *first = arena_str(&s->arena, (struct str){name, (size_t)(plus - name)}, err);
    return first && add_name(s, first, depth + 1, err) && add_name(s, plus + 1, depth + 1, err);
}

static bool add_defaults(struct selection *s, struct error *err)
{
    const struct config *config = s->config;

    for (size_t i = 0; i < config->model_count; i++)
        if (!add_model(s, config->models[i], err))
            return false;
    for (size_t i = 0; i < config->own_profile_count; i++)
        if (!add_name(s, config->profiles[i].name, 0, err))
            return false;
    if (config->default_name)
        return add_name(s, config->default_name, 0, err);
    return config->model_count + config->own_profile_count > 0 || add_name(s, "starter", 0, err);
}

bool selection_read(struct selection *s, const struct roster_options *given,
                    const char *const *names, size_t count, struct error *err)
{
    s->config = config_load(given->config_path, err);
    if (!s->config)
        return false;

    const struct roster_options *file = &s->config->options;
    s->hub = given->hub;
    s->hub.offline |= file->hub.offline;
    if (!s->hub.models_dir)
        s->hub.models_dir = file->hub.models_dir;
    s->engine = given->engine;
    if (s->engine.threads == 0)
        s->engine.threads = file->engine.threads;
    if (!s->engine.kernels)
        s->engine.kernels = file->engine.kernels;
    s->no_cache = given->no_cache || file->no_cache;
    s->forced_precision = given->precision;

    for (size_t i = 0; i < count; i++)
        if (!add_name(s, names[i], 0, err))
            return false;
    return count > 0 || add_defaults(s, err);
}

void selection_cleanup(struct selection *selection)
{
    mem_free(selection->models);
    config_destroy(selection->config);
    arena_cleanup(&selection->arena);
}
