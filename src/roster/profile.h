/* What a name stands for: one model or a pair, how they are asked, and their calibrations. */
#pragma once

#include "calibration/calibration.h"
#include "roster/member.h"

/* What a calibration was fitted for: one view alone, by its index, or both together. */
enum { SCOPE_PAIR = MAX_VIEWS };

struct profile_calibration {
    const struct calibration *calibration;
    size_t scope;
    const struct profile_calibration *next;
};

/* The catalogue's thresholds, for an answer that has no other. Being sure of one option among many
 * means more than being sure of one among few, so such a choice may have a looser one. */
enum { MANY_OPTIONS = 10 };
struct measured {
    struct thresholds usual, many_options;
};

struct profile {
    struct served served;
    const struct member *members[MAX_VIEWS];
    size_t member_count;
    struct policy policy;
    const struct profile_calibration *calibrations;
    size_t shortlist; /* these three as in a pair_spec */
    double weight;
    const json_t *ids;
    /* Optional: other models for a type of question. Its own still answer what a calibration was
     * fitted on them for, and what is too long for the others. */
    struct profile *by_type[QUESTION_TYPES];
    struct measured measured[SCOPE_PAIR + 1][QUESTION_TYPES]; /* by scope and type */
    const json_t *measured_questions[SCOPE_PAIR + 1];         /* built-in ones, by id; or NULL */
    char fingerprint[17];
};

bool profile_of(struct profile *out, const struct member *member, struct arena *arena,
                struct error *err);

/* Takes the calibrations in its models' folders. Call it first: any that is added later wins. */
bool profile_add_own_calibrations(struct profile *profile, struct arena *arena, struct error *err);

bool profile_is_one_model(const struct profile *profile);
bool profile_has_calibrations(const struct profile *profile);

/* `a` cross-checked by `b`, each a profile of one model. The stricter of their policies holds. */
bool profile_pair(struct profile *out, const struct profile *a, const struct profile *b,
                  struct arena *arena, struct error *err);

/* Takes a calibration if it was fitted for one of the profile's pairs or models, and then sets
 * `taken`. Fails if it has a question in common with one taken earlier. */
bool profile_add_calibration(struct profile *profile, const struct calibration *calibration,
                             bool *taken, struct arena *arena, struct error *err);

/* Fails, saying what differs, unless the calibration was fitted for all the profile's models. */
bool profile_suits(const struct profile *profile, const struct calibration *calibration,
                   struct error *err);

/* Those of `by_type` that answer a question, or NULL. */
const struct profile *profile_by_type(const struct profile *profile,
                                      const struct question *question);

/* Whether it is a built-in question, word for word, with thresholds of its own for these models. */
bool profile_measured_question(struct thresholds *out, const struct profile *profile, size_t scope,
                               const struct question *question);

/* The models that `calibrate` fits for a type of question. A fit needs every option read, so they
 * are never a pair that shortlists, nor one that answers only some questions. */
const struct profile *profile_for_fitting(const struct profile *profile, enum question_type type);

/* A profile for one question, whose only calibration is `learnt`, or whose first model is `tuned`
 * if that is given. Gives `profile` itself if `learnt` suits neither its pair nor its first model.
 */
const struct profile *profile_with_version(const struct profile *profile, enum question_type type,
                                           const struct calibration *learnt,
                                           const struct member *tuned, struct arena *arena,
                                           struct error *err);

/* The command line's, else its own, else the config file's. */
enum long_state profile_long_state(const struct profile *profile,
                                   const struct roster_options *given,
                                   const struct roster_options *file);

/* Checks a complete profile, and sets its fingerprint from all that can move an answer or a
 * verdict. */
bool profile_finish(struct profile *profile, const struct roster_options *given,
                    const struct roster_options *file, struct error *err);

struct thresholds thresholds_strictest(struct thresholds a, struct thresholds b);
