/* Each method adds to the one before: a temperature, a bias for each option, weights on the
 * state's fields, and ridge-penalised weights on the model's features. The lowest cross-
 * validated log loss wins, if it is also clearly better than no fit. */
#include "learn/candidates.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "calibration/distribution.h"

#include <math.h>

/* On the weights of inputs whose rows have a length near 1. Tried in turn while they do better. */
static const double PENALTIES[] = {1, 0.3, 0.1, 0.03, 0.01, 0.003};

/* The next penalty is tried only if this one lowered the loss by this share. */
static const double WORTHWHILE = 0.005;

/* The penalty is a prior, and hardly moves with more rows than this. */
enum { ROWS_FOR_PENALTY = 2000 };

bool trainer_begin(struct trainer *t, const struct training *training, struct error *err)
{
    *t = (struct trainer){training, training->count, training->question->option_count, .err = err};
    t->labels = arena_alloc(&t->scratch, t->rows, sizeof *t->labels, err);
    t->weights = arena_alloc(&t->scratch, t->rows, sizeof *t->weights, err);
    t->folds = arena_alloc(&t->scratch, t->rows, sizeof *t->folds, err);
    if (!t->labels || !t->weights || !t->folds)
        return false;
    for (size_t row = 0; row < t->rows; row++) {
        t->labels[row] = training->rows[row].label;
        t->weights[row] = training->rows[row].weight > 0 ? training->rows[row].weight : 1;
    }
    t->fold_count = folds_assign(t->folds, training->rows, t->rows, err);
    return t->fold_count > 0;
}

void trainer_cleanup(struct trainer *t)
{
    arena_cleanup(&t->scratch);
}

float *trainer_logits(struct trainer *t)
{
    return arena_alloc(&t->scratch, t->rows, t->options * sizeof(float), t->err);
}

static double row_loss(const struct trainer *t, const float *logits, size_t row, bool *wrong)
{
    double p[MAX_OPTIONS];

    distribution_softmax(p, logits + row * t->options, t->options);
    *wrong = answer_top_option(p, t->options) != t->labels[row];
    return -distribution_logit(p[t->labels[row]]);
}

static double mean_loss(const struct trainer *t, const float *logits)
{
    double sum = 0;
    bool wrong;

    for (size_t row = 0; row < t->rows; row++)
        sum += row_loss(t, logits, row, &wrong);
    return sum / (double)t->rows;
}

/* Whether the log loss is lower than the start's by a standard error, with no more mistakes. A
 * noul is acted on at its thresholds, not at 0.5, so its mistakes may be more by chance. */
static bool improves(const struct trainer *t, const struct comparison *comparison,
                     const float *logits)
{
    double n = (double)t->rows, gain = 0, squares = 0, more_mistakes = 0, changed = 0;

    for (size_t row = 0; row < t->rows; row++) {
        bool was_wrong, is_wrong;
        double difference = row_loss(t, comparison->start.logits, row, &was_wrong) -
                            row_loss(t, logits, row, &is_wrong);

        gain += difference;
        squares += difference * difference;
        more_mistakes += is_wrong - was_wrong;
        changed += is_wrong != was_wrong;
    }

    double tolerated = t->training->question->type == QUESTION_NOUL ? sqrt(changed) : 0;
    return gain > sqrt(fmax(0, squares - gain * gain / n)) &&
           (more_mistakes <= tolerated || comparison->start_is_mute);
}

struct comparison comparison_from(const struct trainer *t, struct candidate start, bool mute)
{
    start.loss = mean_loss(t, start.logits);
    return (struct comparison){start, start, mute};
}

void comparison_consider(struct comparison *comparison, const struct trainer *t,
                         struct candidate candidate)
{
    candidate.loss = mean_loss(t, candidate.logits);
    if (candidate.loss < comparison->best.loss && improves(t, comparison, candidate.logits))
        comparison->best = candidate;
}

struct regression trainer_regression(const struct trainer *t, const float *a, const float *b)
{
    return (struct regression){.rows = t->rows,
                               .options = t->options,
                               .labels = t->labels,
                               .sources = {a, b},
                               .source_count = (size_t)(a != NULL) + (b != NULL),
                               .folds = t->folds,
                               .row_weights = t->weights};
}

const float *trainer_cross_validate(struct trainer *t, const struct regression *r)
{
    CLEANUP(fold_fits) struct fold_fits fits = {t->fold_count, t->training->threads};
    float *logits = trainer_logits(t);

    return logits && folds_predict(logits, r, &fits, t->err) ? logits : NULL;
}

const float *trainer_fit(struct trainer *t, const struct regression *r, const float *start)
{
    float *parameters = arena_alloc(&t->scratch, regression_size(r), sizeof *parameters, t->err);

    if (parameters && start)
        memcpy(parameters, start, regression_size(r) * sizeof *parameters);
    return parameters && regression_fit(r, NO_FOLD, parameters, t->err) ? parameters : NULL;
}

const float *trainer_rescale(struct trainer *t, const float *a, const float *b, double *scales)
{
    struct regression r = trainer_regression(t, a, b);
    const float *parameters = trainer_fit(t, &r, NULL);

    for (size_t s = 0; parameters && s < r.source_count; s++)
        scales[s] = regression_scale(&r, parameters, s);
    return parameters ? trainer_cross_validate(t, &r) : NULL;
}

/* The best penalty leaves a fit underconfident, so a temperature is fitted after it. */
static bool try_penalty(struct trainer *t, struct candidate *out, struct regression r,
                        struct fold_fits *fits)
{
    CLEANUP(mem) float *unseen = mem_alloc(t->rows, t->options * sizeof *unseen, t->err);

    r.rows = t->rows;
    candidate_set_penalty(&r, out);
    if (!unseen || !folds_predict(unseen, &r, fits, t->err) ||
        !(out->logits = trainer_rescale(t, unseen, NULL, &out->sharpness)))
        return false;
    out->loss = mean_loss(t, out->logits);
    out->parameters =
        arena_copy(&t->scratch, fits->parameters, regression_size(&r), sizeof(float), t->err);
    return out->parameters;
}

static bool search_penalties(struct trainer *t, struct candidate *best, struct regression r,
                             struct fold_fits *fits)
{
    best->loss = INFINITY;
    for (size_t i = 0; i < COUNT_OF(PENALTIES); i++) {
        struct candidate next = *best;
        double enough = best->loss * (1 - WORTHWHILE);

        next.penalty = PENALTIES[i];
        if (!try_penalty(t, &next, r, fits))
            return false;
        if (i == 0 || next.loss < best->loss)
            *best = next;
        if (next.loss > enough)
            break;
    }
    return true;
}

/* A score's neighbouring levels mostly look alike, and can then learn from each other's rows. */
static bool search_orders(struct trainer *t, struct candidate *best, struct regression r,
                          struct fold_fits *fits)
{
    struct candidate ordered = *best;

    ordered.is_ordered = true;
    if (!search_penalties(t, best, r, fits))
        return false;
    if (t->training->question->type != QUESTION_SCORE || t->options < 3)
        return true;
    if (!search_penalties(t, &ordered, r, fits))
        return false;
    if (ordered.loss < best->loss)
        *best = ordered;
    return true;
}

bool trainer_tune(struct trainer *t, struct candidate *out, struct regression r)
{
    CLEANUP(fold_fits) struct fold_fits fits = {t->fold_count, t->training->threads};
    size_t all = t->rows;

    t->rows = min_size(all, ROWS_FOR_PENALTY);

    bool ok = search_orders(t, out, r, &fits);
    t->rows = all;
    return ok && (all <= ROWS_FOR_PENALTY || try_penalty(t, out, r, &fits));
}
