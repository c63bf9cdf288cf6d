/* One model of a roster, local or remote, with what is known about it. */
#pragma once

#include "family/family.h"
#include "remote/remote.h"
#include "roster/config.h"

struct member {
    const char *name, *source, *description, *release_date;
    const struct model *model; /* one of these two is NULL */
    struct remote *remote;
    struct identity identity;
    bool is_in_catalogue;
    /* Its name in the catalogue, if it runs as it did when that measured it; else NULL. */
    const char *measured_as;
    const json_t *languages, *temperatures; /* or NULL */
    double token_seconds;                   /* on slow cores; 0 for a remote */
    size_t max_options;                     /* in one question; more go in rounds */
    double least_probability;               /* what its zeros count as in a pool */

    struct shared_model *shared; /* owns the model, which other members may share */
    json_t *assumed_languages;
    struct member *next;
};

struct member_context {
    const struct roster_options *options;
    struct engine *engine;
    const struct member *loaded[2]; /* lists whose models are shared, not loaded again */
    struct arena *arena;
};

/* What a local model is loaded with. The settings are the spec's over the catalogue's, if it has an
 * entry; the caller releases them. */
json_t *member_settings(const struct model_spec *spec, const struct catalogue_entry *entry,
                        struct error *err);
enum precision member_precision(const struct model_spec *spec, const struct engine *engine);

/* Release a member whether or not it loaded. */
bool member_load(struct member *m, const struct model_spec *spec,
                 const struct member_context *context, struct error *err);
void member_release(struct member *m);

/* Whether they are one model, even if under two names. */
bool members_are_alike(const struct member *a, const struct member *b);

/* The default temperature: the user's or the catalogue's, else the checkpoint's, else 1. */
double member_temperature(const struct member *m, const struct question *question);
bool member_is_tempered(const struct member *m, const struct question *question);

/* Whether it has no opinion on such a question without a fitted head. */
bool member_is_mute(const struct member *m, const struct question *question);

/* The tokens of one request that it computes well inside the SDKs' timeout. */
size_t member_budget(const struct member *m);

/* The index of a wording that it offers, or for NULL of its default one. */
size_t member_wording(const struct member *m, const char *name);

/* Whether the model takes an option to mean "none of the others". */
bool member_is_catch_all(const struct member *m, size_t wording,
                         const struct question_option *option);
