/* From a request to its reply. A decider holds the loaded models and the profiles that name them.
 * It is immutable, and any number of threads may decide at once: each waits while its sequences
 * share passes with the others'. */
#pragma once

#include "base/arena.h"
#include "calibration/evidence.h"
#include "decide/call.h"
#include "roster/options.h"

struct fit;

/* With a `previous` decider, as on a reload, the engine, the queue and all unchanged models are
 * shared with it; either may then be destroyed first. */
struct decider *decider_create(const struct roster_options *options, const struct decider *previous,
                               struct error *err);
void decider_destroy(struct decider *decider);
DEFINE_CLEANUP(decider)

/* The names that a request may choose, the default first: those given, in order, and then the
 * models behind them. */
const struct served *decider_served(const struct decider *decider, size_t *count);

/* One that holds no models, to be the `previous` of others that are to share the queue. */
struct decider *decider_share_queue(const struct decider *decider, struct error *err);

/* What a name was loaded from, as -m takes it; NULL unless it is one model. */
const char *decider_source(const struct decider *decider, const char *name);

/* The id of the calibration in its first model's folder, or NULL. */
const char *decider_own_calibration(const struct decider *decider);

/* Whether one of its models has experts. Then decide_many() is far quicker for each state if it is
 * given DECIDE_MANY_STATES at once. */
bool decider_has_experts(const struct decider *decider);
enum { DECIDE_MANY_STATES = 256 };

struct engine *decider_engine(const struct decider *decider);

/* Fails once the GPU of any of its models has. */
bool decider_check_devices(const struct decider *decider, struct error *err);

struct queue_stats decider_queue_stats(const struct decider *decider);

/* The reply lives in the arena, and borrows from the request and the decider. */
bool decide(const struct decider *decider, const struct request *request, struct call *call,
            struct reply *reply, struct arena *arena, struct error *err);

/* Fails if the request's model or questions are at fault, whatever the state. */
bool decider_accepts(const struct decider *decider, const struct request *request,
                     struct error *err);

/* One set of questions about many states, in shared passes, with the answers of single calls.
 * A state that fails has its own error and does not stop the others. A full queue refuses all. */
void decide_many(const struct decider *decider, const struct request *request,
                 const struct content *states, size_t count, struct call *call,
                 struct outcome *outcomes, struct arena *arena);

/* For learn/: the one or two models that answer a type of question under a name. Gives their
 * number, or 0 on failure. */
size_t decider_identify(const struct decider *decider, struct str name, enum question_type type,
                        struct identity models[MAX_VIEWS], struct error *err);

/* For learn/: evidence for each question, with features, from every model whether or not it would
 * be skipped, and before any user's calibration. `readouts` has one per model, or is NULL.
 * Logits are in the request's order, though a question that a calibration matches runs as stored.
 * `deadline` is as in struct call. */
bool decide_evidence(const struct decider *decider, const struct request *request,
                     const size_t *readouts, double deadline, struct evidence *evidence,
                     struct arena *arena, struct error *err);

/* For learn/: the answer that decide() would give on evidence from decide_evidence() if `fit` were
 * the only calibration, or with NULL if there were none. A profile's refuse_on is not applied. */
bool decide_verdict(const struct decider *decider, const struct request *request,
                    const struct evidence *evidence, const struct fit *fit, struct answer *answer,
                    struct arena *arena, struct error *err);

/* For learn/: whether any calibration was loaded for the name, whichever questions it fits. */
bool decider_is_calibrated(bool *out, const struct decider *decider, struct str name,
                           struct error *err);

/* For learn/: the loaded calibration that has this id, or NULL. */
const struct calibration *decider_calibration(const struct decider *decider, const char *id);
