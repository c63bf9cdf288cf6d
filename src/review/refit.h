/* From one question's labels in the store to its next version, if there is a better one. */
#pragma once

#include "decide/decide.h"
#include "learn/kept_evidence.h"
#include "store/versions.h"

/* Starts as {0}, but for the first seven. The models are loaded when they are first needed. */
struct refitter {
    struct db *db;
    struct roster_options options; /* the command line's */
    double max_error;
    const char *teacher; /* or NULL */
    bool tunes;
    bool is_background; /* long work is left to idle time */
    void (*progress)(const char *label, uint64_t done, uint64_t total); /* never NULL */

    struct decider *decider;
    const char *model;
    struct evidence_memory features; /* never on a disk, where `forget` could not reach them */
};

/* The name that is fitted: the decider's first. In a pair with the teacher second, it is the first
 * model, which is to learn to do without the other. Fails if it `tunes` and that cannot be tuned.
 */
const char *refit_model(const struct decider *decider, const char *teacher, bool tunes,
                        struct error *err);

/* Unloads the models, and leaves it fit for more. */
void refitter_unload(struct refitter *r);
void refitter_cleanup(struct refitter *r);

/* Whether the version in force was made for another target, or for other models. */
bool refit_is_outdated(bool *out, struct refitter *r, const struct question_state *question,
                       struct error *err);

/* Logs what came of it. A candidate that is refused is no failure. Hold the learning lock. */
bool refit(struct refitter *r, const struct question_state *question, bool tunes,
           struct error *err);
