/* A user's calibration file: for each question, how evidence becomes probabilities, and the
 * thresholds that were fitted on them. learn/ makes these, and docs/calibration.md gives the
 * format. Immutable once its labels are mapped. */
#pragma once

#include "base/arena.h"
#include "base/mem.h"
#include "calibration/fit.h"

#include <stdint.h>

#define CALIBRATION_FORMAT "umpire-calibration"

enum { CALIBRATION_VERSION = 2, MAX_FITS = 1000, STATE_MARK_DIGITS = 12 };

/* Gives the first of the file's parts. There is one for each distinct list of models, with the
 * questions that were fitted for those. They share the file's id. */
struct calibration *calibration_load(const char *path, struct error *err);

/* The same from memory. `name` opens each message. */
struct calibration *calibration_parse(struct str text, const char *name, struct error *err);

/* NULL after the last. */
struct calibration *calibration_next_part(struct calibration *calibration);

/* Takes the first part, and destroys all. */
void calibration_destroy(struct calibration *calibration);
DEFINE_CLEANUP(calibration)

/* From now on a choice's option named `now` stands for the one that was fitted as `before`. Takes
 * the first part, and applies to all. */
bool calibration_map_label(struct calibration *calibration, struct str before, struct str now,
                           struct error *err);

/* A short digest of its content. */
const char *calibration_id(const struct calibration *calibration);

/* The same, but it also covers calibration_map_label(). Without that, it is the id. */
const char *calibration_fingerprint(const struct calibration *calibration);

/* The models that it was fitted for, in their order. */
const struct identity *calibration_models(const struct calibration *calibration, size_t *count);

const struct fit *calibration_fits(const struct calibration *calibration, size_t *count);

/* Whether it was fitted for exactly these models, in this order, with wordings that they offer. If
 * not, `err` says what differs. */
bool calibration_suits(const struct calibration *calibration, const struct identity *models,
                       size_t count, struct error *err);

/* Fails, naming the question, if both have a fit for the same one. */
bool calibrations_disjoint(const struct calibration *a, const struct calibration *b,
                           struct error *err);

/* One digest of all the rows that it was fitted on, or NULL. */
const char *calibration_rows_digest(const struct calibration *calibration);

/* The dataset_state_mark() of each of those rows, ascending. Only a version 1 file has any. */
const uint64_t *calibration_marks(const struct calibration *calibration, size_t *count);

/* For qsort(). */
int calibration_compare_marks(const void *a, const void *b);

/* A fit, matched to a question as a request words it. */
struct fit_match {
    const struct fit *fit; /* NULL if there is none */
    bool is_exact;         /* it did not take ignoring case, spacing or punctuation */
    /* The question to run: the request's, with its options as they were fitted (their order, and
     * their names before --map-label). Option i of it is option order[i] of the request's. */
    struct question question;
    const size_t *order;
    size_t readouts[MAX_VIEWS];
    const char *wordings[MAX_VIEWS]; /* to ask each model with; they borrow from the calibration */
    bool uses_view[MAX_VIEWS], uses_features[MAX_VIEWS];
    struct thresholds thresholds;
    const char *text_format; /* in which the fitted states were read */
};

/* Finding no fit is not a failure. It is logged, once, if the question is an edit of a fitted one.
 */
bool calibration_match(const struct calibration *calibration, const struct question *question,
                       struct fit_match *out, struct arena *arena, struct error *err);
