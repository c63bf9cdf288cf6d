/* A version out of the store, ready to answer. Immutable; the last to release it destroys it. */
#pragma once

#include "decide/decide.h"
#include "review/drift.h"
#include "store/versions.h"

#include <stdatomic.h>

struct loaded_version {
    atomic_size_t users;
    int64_t number;
    double created_at, automated;
    json_t *summary;
    struct drift_reference drift;
    struct calibration *calibration;
    struct decider *tuned; /* or NULL */
    const char *id;        /* the `calibration` of its answers */
    bool is_one_model;
};

/* The version in force. A tuned model is loaded as `models` say, into the queue of `beside`. */
struct loaded_version *loaded_version_create(struct db *db, const struct question_state *question,
                                             const struct roster_options *models,
                                             const struct decider *beside, struct error *err);

/* These take NULL. */
struct loaded_version *loaded_version_retain(struct loaded_version *version);
void loaded_version_release(struct loaded_version *version);

static inline void loaded_version_cleanup(struct loaded_version **version)
{
    loaded_version_release(*version);
}
