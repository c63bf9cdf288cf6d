#include "decide/decider.h"

static struct roster_options merge_options(const struct roster_options *given,
                                           const struct roster_options *file)
{
    struct roster_options o = *given;

    if (!o.engine.threads)
        o.engine.threads = file->engine.threads;
    if (!o.hub.models_dir)
        o.hub.models_dir = file->hub.models_dir;
    if (!o.max_request_tokens)
        o.max_request_tokens = file->max_request_tokens;
    if (!o.max_request_tokens)
        o.max_request_tokens = o.default_request_tokens;
    o.hub.offline |= file->hub.offline;
    o.thresholds = file->thresholds;
    if (given->thresholds.min_confidence.set)
        o.thresholds.min_confidence = given->thresholds.min_confidence;
    return o;
}

struct decider *decider_create(const struct roster_options *options, const struct decider *previous,
                               struct error *err)
{
    CLEANUP(decider) struct decider *d = mem_alloc(1, sizeof *d, err);

    if (!d || !(d->config = config_load(options->config_path, err)))
        return NULL;
    d->options = merge_options(options, &d->config->options);
    d->scheduler = previous ? scheduler_retain(previous->scheduler)
                            : scheduler_create(&d->options.engine, err);
    return d->scheduler && roster_load(d, previous, err) ? TAKE(d) : NULL;
}

void decider_destroy(struct decider *d)
{
    if (!d)
        return;
    for (struct member *m = d->members; m; m = m->next)
        member_release(m);
    for (struct loaded_calibration *c = d->calibrations; c; c = c->next)
        calibration_destroy(c->calibration);
    scheduler_release(d->scheduler);
    config_destroy(d->config);
    arena_cleanup(&d->arena);
    mem_free(d);
}

const struct served *decider_served(const struct decider *d, size_t *count)
{
    *count = d->profile_count;
    return d->served;
}

struct engine *decider_engine(const struct decider *d)
{
    return scheduler_engine(d->scheduler);
}

struct queue_stats decider_queue_stats(const struct decider *d)
{
    return scheduler_stats(d->scheduler);
}

size_t decider_identify(const struct decider *d, struct str name, struct identity models[MAX_VIEWS],
                        struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    const struct profile *profile = roster_find(d, name, &arena, err);

    if (!profile)
        return 0;
    for (size_t v = 0; v < profile->member_count; v++)
        models[v] = profile->members[v]->identity;
    return profile->member_count;
}

const struct calibration *decider_calibration(const struct decider *d, const char *id)
{
    for (const struct loaded_calibration *c = d->calibrations; c; c = c->next)
        if (strcmp(calibration_id(c->calibration), id) == 0)
            return c->calibration;
    return NULL;
}
