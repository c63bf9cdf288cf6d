#include "roster/roster.h"

#include "base/buffer.h"
#include "roster/names.h"

#define UNKNOWN_DATE "1970-01-01"

/* Itself, and each model that it may bring. */
enum { PROFILES_PER_NAME = 1 + (1 + QUESTION_TYPES) * MAX_VIEWS };

struct loading {
    struct roster *roster;
    const struct roster *previous;
    struct engine *engine;
    struct arena *arena;
    struct error *err;
};

static const struct member *find_member(const struct roster *roster, const char *name)
{
    const struct member *m = roster->members;

    while (m && strcmp(m->name, name) != 0)
        m = m->next;
    return m;
}

static const struct profile *find_profile(const struct roster *roster, struct str name)
{
    for (size_t i = 0; i < roster->profile_count; i++)
        if (roster->profiles[i].served.name && str_is(name, roster->profiles[i].served.name))
            return &roster->profiles[i];
    return NULL;
}

static const struct loaded_calibration *load_calibration(struct loading *l, const char *path,
                                                         bool shared)
{
    const struct roster_options *o = &l->roster->options;
    struct loaded_calibration *c = arena_alloc(l->arena, 1, sizeof *c, l->err);

    if (!c || !(c->calibration = calibration_load(path, l->err)))
        return NULL;
    *c = (struct loaded_calibration){c->calibration, shared, l->roster->calibrations};
    l->roster->calibrations = c;
    for (size_t i = 0; i < o->renamed_label_count; i++) {
        const char *before = o->renamed_labels[i], *sign = strchr(before, '=');

        if (!calibration_map_label(c->calibration, (struct str){before, (size_t)(sign - before)},
                                   str_of(sign + 1), l->err))
            return NULL;
    }
    return c;
}

static bool load_own_calibration(struct loading *l, struct member *m)
{
    if (!m->own_calibration_path)
        return true;

    const struct loaded_calibration *c = load_calibration(l, m->own_calibration_path, false);

    m->own_calibration = c ? c->calibration : NULL;
    return c && calibration_suits(c->calibration, &m->identity, 1, l->err);
}

static const struct member *load_member(struct loading *l, const char *name, const char *source)
{
    struct roster *roster = l->roster;
    struct model_spec spec = config_resolve_model(roster->config, source, &roster->options);
    struct member *m = arena_alloc(l->arena, 1, sizeof *m, l->err), **end = &roster->members;

    if (!m)
        return NULL;
    while (*end)
        end = &(*end)->next;
    *end = m;
    m->source = source;
    spec.name = name;

    struct member_context context = {&roster->options,
                                     l->engine,
                                     {roster->members, l->previous ? l->previous->members : NULL},
                                     l->arena};
    if (member_load(m, &spec, &context, l->err) && load_own_calibration(l, m))
        return m;
    return spec.source && config_model(roster->config, source)
               ? fail_within(l->err, "model %s", source)
               : NULL;
}

/* `name` is NULL unless the user chose one. */
static const struct member *get_member(struct loading *l, const char *name, const char *source)
{
    const struct member *known = name ? NULL : find_member(l->roster, source);

    if (known)
        return known;
    if (!name && !(name = config_model(l->roster->config, source)
                              ? source
                              : names_for_source(source, l->arena, l->err)))
        return NULL;
    known = find_member(l->roster, name);
    if (known && strcmp(known->source, source) != 0)
        return fail(l->err, ERR_INPUT, "%s and %s would both be named \"%s\"; give each a name",
                    known->source, source, name);
    return known ? known : load_member(l, name, source);
}

static bool make_pair(const struct roster *roster, struct profile *out, const struct profile *a,
                      const struct profile *b, struct arena *arena, struct error *err)
{
    bool taken;

    if (!profile_pair(out, a, b, arena, err))
        return false;
    for (const struct loaded_calibration *c = roster->calibrations; c; c = c->next)
        for (struct calibration *part = c->calibration; c->shared && part;
             part = calibration_next_part(part))
            if (!profile_add_calibration(out, part, &taken, arena, err))
                return false;
    return true;
}

/* Any pair can be asked for later, so what is wrong with its calibrations must show now. */
static bool add_to_pairs(const struct roster *roster, const struct calibration *calibration,
                         bool *taken, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    const struct profile *end = roster->profiles + roster->profile_count;
    struct profile pair;

    for (const struct profile *a = roster->profiles; a < end; a++)
        for (const struct profile *b = roster->profiles; b < end; b++)
            if (profile_is_one_model(a) && profile_is_one_model(b) && a != b &&
                (!make_pair(roster, &pair, a, b, &arena, err) ||
                 !profile_add_calibration(&pair, calibration, taken, &arena, err)))
                return false;
    return true;
}

/* Each part of a file must suit one of the profiles, or if it is `shared` a pair of them. */
static bool add_calibration(struct loading *l, struct profile *profiles, size_t count,
                            struct calibration *file, bool shared)
{
    for (struct calibration *part = file; part; part = calibration_next_part(part)) {
        bool taken = false;

        for (size_t i = 0; i < count; i++)
            if (!profile_add_calibration(&profiles[i], part, &taken, l->arena, l->err))
                return false;
        if ((shared && !add_to_pairs(l->roster, part, &taken, l->err)) ||
            (!taken && !profile_suits(profiles, part, l->err)))
            return false;
    }
    return true;
}

static bool load_pair(struct loading *l, struct profile *out, const struct profile_spec *spec,
                      const struct pair_spec *pair)
{
    *out = (struct profile){.served = {spec->name, spec->description, spec->release_date},
                            .member_count = pair->model_count,
                            .policy = spec->policy,
                            .shortlist = pair->shortlist,
                            .weight = pair->weight,
                            .ids = pair->ids};
    if (pair != &spec->own) /* a pair that is named for a type is there to check it */
        out->policy.unchecked_types = 0;
    for (size_t v = 0; v < pair->model_count; v++)
        if (!(out->members[v] = get_member(l, NULL, pair->models[v])))
            return fail_within(l->err, "profile %s", spec->name);
    return profile_add_own_calibrations(out, l->arena, l->err);
}

static bool profile_from_spec(struct loading *l, struct profile *out,
                              const struct profile_spec *spec)
{
    if (!load_pair(l, out, spec, &spec->own))
        return false;
    for (size_t type = 0; type < QUESTION_TYPES; type++) {
        if (spec->by_type[type].model_count == 0)
            continue;
        out->by_type[type] = arena_alloc(l->arena, 1, sizeof *out, l->err);
        if (!out->by_type[type] || !load_pair(l, out->by_type[type], spec, &spec->by_type[type]))
            return false;
    }
    for (size_t i = 0; i < spec->calibration_count; i++) {
        const struct loaded_calibration *c = load_calibration(l, spec->calibrations[i], false);

        if (!c || !add_calibration(l, out, 1, c->calibration, false))
            return fail_within(l->err, "profile %s", spec->name);
    }
    return true;
}

/* `text` is a name that is served already, a profile or a model. */
static bool resolve_one(struct loading *l, struct profile *out, const char *name, const char *text)
{
    const struct profile *served = find_profile(l->roster, str_of(text));
    const struct profile_spec *spec = config_profile(l->roster->config, text);

    if (served) {
        *out = *served;
        return true;
    }
    if (spec)
        return profile_from_spec(l, out, spec);

    const struct member *member = get_member(l, name, text);
    return member && profile_of(out, member, l->arena, l->err);
}

static bool resolve_entry(struct loading *l, struct profile *out, const struct name_parts *entry)
{
    struct profile first, second, made;

    if (entry->second ? !resolve_one(l, &first, NULL, entry->first) ||
                            !resolve_one(l, &second, NULL, entry->second) ||
                            !profile_pair(&made, &first, &second, l->arena, l->err)
                      : !resolve_one(l, &made, entry->name, entry->first))
        return false;
    if (entry->name)
        made.served.name = entry->name;
    if (find_profile(l->roster, str_of(made.served.name)))
        return fail(l->err, ERR_USAGE, "the name \"%s\" is given twice", made.served.name);
    *out = made;
    return true;
}

static bool load_profiles(struct loading *l)
{
    struct roster *roster = l->roster;
    size_t count;
    const char *const *names =
        names_to_serve(&count, &roster->options, roster->config, l->arena, l->err);
    struct name_parts *entries = arena_alloc(l->arena, count, sizeof *entries, l->err);

    roster->profiles =
        arena_alloc(l->arena, count, PROFILES_PER_NAME * sizeof *roster->profiles, l->err);
    if (!names || !entries || !roster->profiles)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!names_parse(&entries[i], names[i], l->arena, l->err))
            return false;
    roster->profile_count = count;

    /* NAME=MODEL goes first, so that any other entry can use the name. */
    for (size_t i = 0; i < count; i++)
        if (entries[i].name && !entries[i].second &&
            !resolve_entry(l, &roster->profiles[i], &entries[i]))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!roster->profiles[i].served.name &&
            !resolve_entry(l, &roster->profiles[i], &entries[i]))
            return false;
    for (const struct member *m = roster->members; m; m = m->next)
        if (!find_profile(roster, str_of(m->name)) &&
            !profile_of(&roster->profiles[roster->profile_count++], m, l->arena, l->err))
            return false;
    return true;
}

static bool share_calibration(struct loading *l, const char *path)
{
    const struct loaded_calibration *c = load_calibration(l, path, true);

    return c &&
           add_calibration(l, l->roster->profiles, l->roster->profile_count, c->calibration, true);
}

/* Jev's clients need a description and a date for every name. */
static bool describe(struct loading *l, struct served *out, const struct profile *profile)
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
    return buffer_check(&text, l->err) &&
           (out->description = arena_str(l->arena, buffer_str(&text), l->err));
}

struct roster *roster_create(const struct roster_options *options, struct error *err)
{
    CLEANUP(mem) struct roster *roster = mem_alloc(1, sizeof *roster, err);

    if (!roster)
        return NULL;
    roster->config =
        options->config ? config_retain(options->config) : config_load(options->config_path, err);
    if (!roster->config)
        return NULL;
    roster->options = config_merge_options(roster->config, options);
    return TAKE(roster);
}

void roster_destroy(struct roster *roster)
{
    if (!roster)
        return;
    for (struct member *m = roster->members; m; m = m->next)
        member_release(m);
    for (struct loaded_calibration *c = roster->calibrations; c; c = c->next)
        calibration_destroy(c->calibration);
    config_destroy(roster->config);
    arena_cleanup(&roster->arena);
    mem_free(roster);
}

bool roster_load(struct roster *roster, struct engine *engine, const struct roster *previous,
                 struct error *err)
{
    struct loading l = {roster, previous, engine, &roster->arena, err};

    if (!load_profiles(&l))
        return false;
    for (size_t i = 0; i < roster->options.calibration_count; i++)
        if (!share_calibration(&l, roster->options.calibrations[i]))
            return false;
    roster->served = arena_alloc(l.arena, roster->profile_count, sizeof *roster->served, err);
    for (size_t i = 0; roster->served && i < roster->profile_count; i++)
        if (!profile_finish(&roster->profiles[i], &roster->options, &roster->config->options,
                            err) ||
            !describe(&l, &roster->served[i], &roster->profiles[i]))
            return false;
    return roster->served != NULL;
}

static const struct profile *find_named(const struct roster *roster, struct str name,
                                        struct error *err)
{
    const struct profile *found = find_profile(roster, name);
    char names[sizeof err->message / 2] = "";

    if (found || names_means_default(name))
        return found ? found : &roster->profiles[0];
    for (size_t i = 0, used = 0; i < roster->profile_count && used < sizeof names; i++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                                 roster->served[i].name);
    return fail(err, ERR_UNKNOWN_MODEL, "Unknown model: %.*s (loaded: %s)", STR_BRIEF(name), names);
}

const struct profile *roster_find(const struct roster *roster, struct str name, struct arena *arena,
                                  struct error *err)
{
    const char *sign = name.length > 2 ? memchr(name.data + 1, '+', name.length - 2) : NULL;

    if (!sign || find_profile(roster, name))
        return find_named(roster, name, err);

    size_t length = (size_t)(sign - name.data);
    const struct profile *a = find_named(roster, (struct str){name.data, length}, err);
    const struct profile *b =
        a ? find_named(roster, (struct str){sign + 1, name.length - length - 1}, err) : NULL;
    struct profile *pair = b ? arena_alloc(arena, 1, sizeof *pair, err) : NULL;

    return pair && make_pair(roster, pair, a, b, arena, err) &&
                   profile_finish(pair, &roster->options, &roster->config->options, err)
               ? pair
               : NULL;
}

enum text_format roster_text_format(const struct roster *roster, const struct profile *profile)
{
    return roster->options.text_format ? roster->options.text_format : profile->policy.text_format;
}
