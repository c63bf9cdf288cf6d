#include "decide/decide.h"
#include "decide/internal.h"

struct decider *decider_create(const struct roster_options *options, const struct decider *previous,
                               struct error *err)
{
    CLEANUP(decider) struct decider *d = mem_alloc(1, sizeof *d, err);

    if (!d || !(d->roster = roster_create(options, err)))
        return NULL;
    d->scheduler = previous ? scheduler_retain(previous->scheduler)
                            : scheduler_create(&d->roster->options.engine, err);
    if (!d->scheduler ||
        !roster_load(d->roster, decider_engine(d), previous ? previous->roster : NULL, err))
        return NULL;
    return TAKE(d);
}

void decider_destroy(struct decider *d)
{
    if (!d)
        return;
    roster_destroy(d->roster);
    scheduler_release(d->scheduler);
    mem_free(d);
}

const struct served *decider_served(const struct decider *d, size_t *count)
{
    *count = d->roster->profile_count;
    return d->roster->served;
}

struct decider *decider_share_queue(const struct decider *d, struct error *err)
{
    struct decider *empty = mem_alloc(1, sizeof *empty, err);

    if (empty)
        empty->scheduler = scheduler_retain(d->scheduler);
    return empty;
}

const char *decider_source(const struct decider *d, const char *name)
{
    for (size_t i = 0; i < d->roster->profile_count; i++)
        if (strcmp(d->roster->served[i].name, name) == 0 &&
            profile_is_one_model(&d->roster->profiles[i]))
            return d->roster->profiles[i].members[0]->source;
    return NULL;
}

const char *decider_own_calibration(const struct decider *d)
{
    const struct calibration *own = d->roster->members->own_calibration;

    return own ? calibration_id(own) : NULL;
}

bool decider_has_experts(const struct decider *d)
{
    for (const struct member *m = d->roster->members; m; m = m->next)
        if (m->model && m->model->traits.has_experts)
            return true;
    return false;
}

struct engine *decider_engine(const struct decider *d)
{
    return scheduler_engine(d->scheduler);
}

bool decider_check_devices(const struct decider *d, struct error *err)
{
    for (const struct member *m = d->roster->members; m; m = m->next)
        if (m->model && !pass_check(m->model->pass, err))
            return false;
    return true;
}

struct queue_stats decider_queue_stats(const struct decider *d)
{
    return scheduler_stats(d->scheduler);
}

size_t decider_identify(const struct decider *d, struct str name, enum question_type type,
                        struct identity models[MAX_VIEWS], struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    const struct profile *profile = roster_find(d->roster, name, &arena, err);

    if (!profile)
        return 0;
    profile = profile_for_fitting(profile, type);
    for (size_t v = 0; v < profile->member_count; v++)
        models[v] = profile->members[v]->identity;
    return profile->member_count;
}

bool decider_is_calibrated(bool *out, const struct decider *d, struct str name, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    const struct profile *profile = roster_find(d->roster, name, &arena, err);

    *out = profile && profile_has_calibrations(profile);
    return profile != NULL;
}

const struct calibration *decider_calibration(const struct decider *d, const char *id)
{
    for (const struct loaded_calibration *c = d->roster->calibrations; c; c = c->next)
        if (strcmp(calibration_id(c->calibration), id) == 0)
            return c->calibration;
    return NULL;
}
