/* One model of a roster, local or remote, with what is known about it. */
#pragma once

#include "calibration/calibration.h"
#include "family/family.h"
#include "remote/remote.h"
#include "roster/config.h"

/* In a tuned model's folder: that for the exact precisions, and that for int8. */
#define OWN_CALIBRATION "calibration.json"
#define OWN_CALIBRATION_INT8 "calibration-int8.json"

struct member {
    const char *name, *source, *description, *release_date;
    const struct model *model; /* one of these two is NULL */
    struct remote *remote;
    struct identity identity;
    /* Its name in the catalogue, if it runs as it did when that measured it; else NULL. */
    const char *measured_as;
    json_t *languages; /* or NULL, as the next */
    const json_t *temperatures;
    double token_seconds;     /* on slow cores; 0 for a remote */
    size_t max_options;       /* in one question; more go in rounds */
    double least_probability; /* what its zeros count as in a pool */
    /* The one in a tuned model's folder, or NULL. The roster loads it. */
    const char *own_calibration_path;
    const struct calibration *own_calibration;

    struct shared_model *shared; /* owns the model, which other members may share */
    struct member *next;
};

struct member_context {
    const struct roster_options *options;
    struct engine *engine;
    const struct member *loaded[2]; /* this roster's and the last one's, to share their models */
    struct arena *arena;
};

/* What a local model is loaded with. The settings are the spec's over the catalogue's, if it has an
 * entry; the caller releases them. */
json_t *member_settings(const struct model_spec *spec, const struct catalogue_entry *entry,
                        struct error *err);

/* The languages that a model is taken to read, or in `*out` NULL for most. `entry` and `model` may
 * be NULL. The caller releases the result. */
bool member_languages(json_t **out, const struct model_spec *spec,
                      const struct catalogue_entry *entry, const struct model *model,
                      struct error *err);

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
