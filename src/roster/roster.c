/* From the names on the command line and in the config file to members and profiles. */
#include "decide/decider.h"

#include "base/file.h"

#define DEFAULT_MODEL "starter"
#define UNKNOWN_DATE "1970-01-01"

struct roster {
    struct decider *d;
    const struct decider *previous;
    struct arena *arena;
    struct error *err;
};

static bool is_path(const char *text)
{
    return file_exists(text) || folder_exists(text);
}

static struct str last_part(struct str path)
{
    size_t start = path.length;

    while (start > 0 && path.data[start - 1] != '/')
        start--;
    return (struct str){path.data + start, path.length - start};
}

/* A path is served by its last part, so that no reply shows where files lie. */
static const char *name_for(struct roster *r, const char *source)
{
    struct str name = str_of(source);

    if (is_path(source)) {
        while (name.length > 1 && name.data[name.length - 1] == '/')
            name.length--;
        name = last_part(name);
        if (str_ends_with(name, STR(".gguf")))
            name.length -= strlen(".gguf");
    }
    return arena_str(r->arena, name, r->err);
}

static const struct member *find_member(const struct decider *d, const char *name)
{
    const struct member *m = d->members;

    while (m && strcmp(m->name, name) != 0)
        m = m->next;
    return m;
}

static const struct profile *find_profile(const struct decider *d, struct str name)
{
    for (size_t i = 0; i < d->profile_count; i++)
        if (d->profiles[i].served.name && str_is(name, d->profiles[i].served.name))
            return &d->profiles[i];
    return NULL;
}

static const struct member *load_member(struct roster *r, const char *name, const char *source)
{
    struct decider *d = r->d;
    const struct model_spec *listed = config_model(d->config, source);
    struct model_spec spec = listed ? *listed : (struct model_spec){.source = source};
    struct member *m = arena_alloc(r->arena, 1, sizeof *m, r->err), **end = &d->members;

    if (!m)
        return NULL;
    while (*end)
        end = &(*end)->next;
    *end = m;
    m->source = source;
    spec.name = name;
    if (d->options.precision || !spec.precision)
        spec.precision = d->options.precision ? d->options.precision : d->config->options.precision;

    struct member_context context = {&d->options,
                                     d->scheduler,
                                     {d->members, r->previous ? r->previous->members : NULL},
                                     r->arena};
    if (member_load(m, &spec, &context, r->err))
        return m;
    return listed && listed->source ? fail_within(r->err, "model %s", source) : NULL;
}

/* `name` is NULL unless the user chose one. */
static const struct member *get_member(struct roster *r, const char *name, const char *source)
{
    const struct member *known = name ? NULL : find_member(r->d, source);

    if (known)
        return known;
    if (!name && !(name = config_model(r->d->config, source) ? source : name_for(r, source)))
        return NULL;
    known = find_member(r->d, name);
    if (known && strcmp(known->source, source) != 0)
        return fail(r->err, ERR_INPUT, "%s and %s would both be named \"%s\"; give each a name",
                    known->source, source, name);
    return known ? known : load_member(r, name, source);
}

static const struct loaded_calibration *load_calibration(struct roster *r, const char *path,
                                                         bool shared)
{
    const struct roster_options *o = &r->d->options;
    struct loaded_calibration *c = arena_alloc(r->arena, 1, sizeof *c, r->err);

    if (!c || !(c->calibration = calibration_load(path, r->err)))
        return NULL;
    *c = (struct loaded_calibration){c->calibration, path, shared, r->d->calibrations};
    r->d->calibrations = c;
    for (size_t i = 0; i < o->renamed_label_count; i++) {
        const char *before = o->renamed_labels[i], *sign = strchr(before, '=');

        if (!calibration_map_label(c->calibration, (struct str){before, (size_t)(sign - before)},
                                   str_of(sign + 1), r->err))
            return NULL;
    }
    return c;
}

static bool profile_from_spec(struct roster *r, struct profile *out,
                              const struct profile_spec *spec)
{
    *out = (struct profile){.served = {spec->name, spec->description, spec->release_date},
                            .member_count = spec->model_count,
                            .policy = spec->policy};
    for (size_t v = 0; v < spec->model_count; v++)
        if (!(out->members[v] = get_member(r, NULL, spec->models[v])))
            return fail_within(r->err, "profile %s", spec->name);
    for (size_t i = 0; i < spec->calibration_count; i++) {
        const struct loaded_calibration *c = load_calibration(r, spec->calibrations[i], false);
        bool taken = false;

        if (!c || !profile_offer(out, c->calibration, &taken, r->arena, r->err) ||
            (!taken && !profile_suits(out, c->calibration, r->err)))
            return fail_within(r->err, "profile %s", spec->name);
    }
    return true;
}

/* `text` is a name that is served already, a profile or a model. */
static bool resolve_one(struct roster *r, struct profile *out, const char *name, const char *text)
{
    const struct profile *served = find_profile(r->d, str_of(text));
    const struct profile_spec *spec = config_profile(r->d->config, text);

    if (served) {
        *out = *served;
        return true;
    }
    if (spec)
        return profile_from_spec(r, out, spec);

    const struct member *member = get_member(r, name, text);
    if (member)
        *out = profile_of(member);
    return member != NULL;
}

/* "[NAME=]FIRST[+SECOND]", in parts. */
struct entry {
    const char *name, *first, *second;
};

static bool parse_entry(struct roster *r, struct entry *out, const char *given)
{
    char *text = arena_str(r->arena, str_of(given), r->err);

    if (!text)
        return false;
    *out = (struct entry){.first = text};

    char *sign = text + strcspn(text, "=/+");
    if (*sign == '=' && !is_path(text)) {
        *sign = '\0';
        *out = (struct entry){.name = text, .first = sign + 1};
    }
    if (!is_path(out->first) && (sign = strchr(out->first, '+'))) {
        *sign = '\0';
        out->second = sign + 1;
    }
    if ((out->name && !*out->name) || !*out->first ||
        (out->second && (!*out->second || (strchr(out->second, '+') && !is_path(out->second)))))
        return fail(r->err, ERR_USAGE, "\"%s\" is not MODEL, MODEL+MODEL or NAME=MODEL", given);
    return true;
}

static bool resolve_entry(struct roster *r, struct profile *out, const struct entry *entry)
{
    struct profile first, second, made;

    if (entry->second ? !resolve_one(r, &first, NULL, entry->first) ||
                            !resolve_one(r, &second, NULL, entry->second) ||
                            !profile_pair(&made, &first, &second, r->arena, r->err)
                      : !resolve_one(r, &made, entry->name, entry->first))
        return false;
    if (entry->name)
        made.served.name = entry->name;
    if (find_profile(r->d, str_of(made.served.name)))
        return fail(r->err, ERR_USAGE, "the name \"%s\" is given twice", made.served.name);
    *out = made;
    return true;
}

/* Such as "", "jev-latest" or "typesafe-ai/jev". */
static bool means_default(struct str name)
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
    if (index == *count && !means_default(wanted))
        return names;
    names += index < *count ? index : 0;
    *count = 1;
    return names;
}

/* The command line's models, else all that the file has with its default first. */
static const char *const *names_to_serve(struct roster *r, size_t *count)
{
    const struct config *c = r->d->config;
    size_t listed = c->own_profile_count + c->model_count;

    *count = r->d->options.model_count;
    if (*count > 0)
        return r->d->options.models;

    const char **names = arena_alloc(r->arena, 1 + listed, sizeof *names, r->err);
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
    return r->d->options.sole_name.data ? narrow(names, count, r->d->options.sole_name) : names;
}

static bool load_profiles(struct roster *r)
{
    struct decider *d = r->d;
    size_t count;
    const char *const *names = names_to_serve(r, &count);
    struct entry *entries = arena_alloc(r->arena, count, sizeof *entries, r->err);

    d->profiles = arena_alloc(r->arena, count, (1 + MAX_VIEWS) * sizeof *d->profiles, r->err);
    if (!names || !entries || !d->profiles)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!parse_entry(r, &entries[i], names[i]))
            return false;
    d->profile_count = count;

    /* NAME=MODEL goes first, so that any other entry can use the name. */
    for (size_t i = 0; i < count; i++)
        if (entries[i].name && !entries[i].second &&
            !resolve_entry(r, &d->profiles[i], &entries[i]))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!d->profiles[i].served.name && !resolve_entry(r, &d->profiles[i], &entries[i]))
            return false;
    for (const struct member *m = d->members; m; m = m->next)
        if (!find_profile(d, str_of(m->name)))
            d->profiles[d->profile_count++] = profile_of(m);
    return true;
}

static bool make_pair(const struct decider *d, struct profile *out, const struct profile *a,
                      const struct profile *b, struct arena *arena, struct error *err)
{
    bool taken;

    if (!profile_pair(out, a, b, arena, err))
        return false;
    for (const struct loaded_calibration *c = d->calibrations; c; c = c->next)
        if (c->shared && !profile_offer(out, c->calibration, &taken, arena, err))
            return false;
    return true;
}

/* Any pair can be asked for later, so what is wrong with its calibrations must show now. */
static bool offer_to_pairs(const struct decider *d, const struct calibration *calibration,
                           bool *taken, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    const struct profile *end = d->profiles + d->profile_count;
    struct profile pair;

    for (const struct profile *a = d->profiles; a < end; a++)
        for (const struct profile *b = d->profiles; b < end; b++)
            if (a->member_count == 1 && b->member_count == 1 && a != b &&
                (!make_pair(d, &pair, a, b, &arena, err) ||
                 !profile_offer(&pair, calibration, taken, &arena, err)))
                return false;
    return true;
}

static bool share_calibration(struct roster *r, const char *path)
{
    struct decider *d = r->d;
    const struct loaded_calibration *c = load_calibration(r, path, true);
    bool taken = false;

    if (!c)
        return false;
    for (size_t i = 0; i < d->profile_count; i++)
        if (!profile_offer(&d->profiles[i], c->calibration, &taken, r->arena, r->err))
            return false;
    return offer_to_pairs(d, c->calibration, &taken, r->err) &&
           (taken || profile_suits(&d->profiles[0], c->calibration, r->err));
}

/* Jev's clients need a description and a date for every name. */
static bool describe(struct roster *r, struct served *out, const struct profile *profile)
{
    const struct member *const *members = profile->members;
    CLEANUP(buffer) struct buffer text = {0};

    *out = profile->served;
    if (!out->release_date)
        out->release_date = members[0]->release_date ? members[0]->release_date : UNKNOWN_DATE;
    if (out->description)
        return true;
    if (profile->member_count > 1)
        buffer_printf(&text, "%s, cross-checked by %s", members[0]->name, members[1]->name);
    else
        buffer_printf(&text, "A model of the %s family", members[0]->identity.family);
    return buffer_check(&text, r->err) &&
           (out->description = arena_str(r->arena, buffer_str(&text), r->err));
}

bool roster_load(struct decider *d, const struct decider *previous, struct error *err)
{
    struct roster r = {d, previous, &d->arena, err};

    if (!load_profiles(&r))
        return false;
    for (size_t i = 0; i < d->options.calibration_count; i++)
        if (!share_calibration(&r, d->options.calibrations[i]))
            return false;
    d->served = arena_alloc(r.arena, d->profile_count, sizeof *d->served, err);
    for (size_t i = 0; d->served && i < d->profile_count; i++)
        if (!profile_seal(&d->profiles[i], err) || !describe(&r, &d->served[i], &d->profiles[i]))
            return false;
    return d->served != NULL;
}

static const struct profile *find_named(const struct decider *d, struct str name, struct error *err)
{
    const struct profile *found = find_profile(d, name);
    char names[sizeof err->message / 2] = "";

    if (found || means_default(name))
        return found ? found : &d->profiles[0];
    for (size_t i = 0, used = 0; i < d->profile_count && used < sizeof names; i++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                                 d->served[i].name);
    return fail(err, ERR_UNKNOWN_MODEL, "Unknown model: %.*s (loaded: %s)", STR_BRIEF(name), names);
}

const struct profile *roster_find(const struct decider *d, struct str name, struct arena *arena,
                                  struct error *err)
{
    const char *sign = name.length > 2 ? memchr(name.data + 1, '+', name.length - 2) : NULL;

    if (!sign || find_profile(d, name))
        return find_named(d, name, err);

    size_t length = (size_t)(sign - name.data);
    const struct profile *a = find_named(d, (struct str){name.data, length}, err);
    const struct profile *b =
        a ? find_named(d, (struct str){sign + 1, name.length - length - 1}, err) : NULL;
    struct profile *pair = b ? arena_alloc(arena, 1, sizeof *pair, err) : NULL;

    return pair && make_pair(d, pair, a, b, arena, err) && profile_seal(pair, err) ? pair : NULL;
}
