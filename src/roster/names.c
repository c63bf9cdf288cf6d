#include "roster/names.h"

#include "base/file.h"

#define DEFAULT_MODEL "starter"

static bool is_path(const char *text)
{
    return file_exists(text) || folder_exists(text);
}

static struct str last_part(struct str path)
{
    size_t start = path.length;

    while (start > 0 && path.data[start - 1] != '/')
        start--;
    return start == 0 ? path : (struct str){path.data + start, path.length - start};
}

const char *names_for_source(const char *source, struct arena *arena, struct error *err)
{
    struct str name = str_of(source);

    if (is_path(source)) {
        while (name.length > 1 && name.data[name.length - 1] == '/')
            name.length--;
        name = last_part(name);
        if (str_ends_with(name, STR(".gguf")))
            name.length -= strlen(".gguf");
    }
    return arena_str(arena, name, err);
}

bool names_parse(struct name_parts *out, const char *given, struct arena *arena, struct error *err)
{
    char *text = arena_str(arena, str_of(given), err);

    if (!text)
        return false;
    *out = (struct name_parts){.first = text};

    char *sign = text + strcspn(text, "=/+");
    if (*sign == '=' && !is_path(text)) {
        *sign = '\0';
        *out = (struct name_parts){.name = text, .first = sign + 1};
    }
    if (!is_path(out->first) && (sign = strchr(out->first, '+'))) {
        *sign = '\0';
        out->second = sign + 1;
    }
    if ((out->name && !*out->name) || !*out->first ||
        (out->second && (!*out->second || (strchr(out->second, '+') && !is_path(out->second)))))
        return fail(err, ERR_USAGE, "\"%s\" is not MODEL, MODEL+MODEL or NAME=MODEL", given);
    return true;
}

bool names_means_default(struct str name)
{
    struct str last = last_part(name);

    return name.length == 0 || str_is(last, "jev") || str_starts_with(last, STR("jev-"));
}

/* Keeps only the name that `wanted` stands for, if it is one of them. */
static const char *const *narrow(const char *const *names, size_t *count, struct str wanted)
{
    size_t index = 0;

    while (index < *count && !str_is(wanted, names[index]))
        index++;
    if (index == *count && !names_means_default(wanted))
        return names;
    names += index < *count ? index : 0;
    *count = 1;
    return names;
}

const char *const *names_to_serve(size_t *count, const struct roster_options *options,
                                  const struct config *c, struct arena *arena, struct error *err)
{
    size_t listed = c->own_profile_count + c->model_count;

    *count = options->model_count;
    if (*count > 0)
        return options->models;

    const char **names = arena_alloc(arena, 1 + listed, sizeof *names, err);
    if (!names)
        return NULL;
    if (c->default_name || listed == 0)
        names[(*count)++] = c->default_name ? c->default_name : DEFAULT_MODEL;
    for (size_t i = 0; i < listed; i++) {
        const char *name = i < c->own_profile_count ? c->profiles[i].name
                                                    : c->models[i - c->own_profile_count].name;

        if (!c->default_name || strcmp(name, c->default_name) != 0)
            names[(*count)++] = name;
    }
    return options->sole_name.data ? narrow(names, count, options->sole_name) : names;
}
