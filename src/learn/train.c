#include "learn/train.h"

#include "base/mem.h"
#include "calibration/distribution.h"
#include "learn/folds.h"
#include "learn/inputs.h"
#include "learn/lanes.h"

#include <math.h>

const char *const train_method_names[] = {"none", "temperature", "bias", "fields", "head", NULL};

/* On the weights of features whose rows have length 1. Tried in turn while they do better. */
static const double PENALTIES[] = {1, 0.3, 0.1, 0.03, 0.01, 0.003};

/* The next penalty is tried only if this one lowered the loss by this share. */
static const double WORTHWHILE = 0.005;

/* All that the candidates for one question share. */
struct trainer {
    const struct training *training;
    size_t rows, options, fold_count;
    size_t *labels;
    uint8_t *folds;
    struct arena scratch;
    struct error *err;
};

/* A way to answer, and how it did on rows that it had not seen. */
struct candidate {
    enum method method;
    size_t readout;
    double penalty, sharpness; /* the second multiplies a head's logits */
    double share, power;       /* of a pool */
    const float *logits;       /* [rows, options] */
    double loss;
};

/* The uncalibrated start, and the best candidate so far that clearly improves on it. */
struct comparison {
    struct candidate start, best;
    bool start_is_mute;
};

static void trainer_cleanup(struct trainer *t)
{
    arena_cleanup(&t->scratch);
}

static float *new_logits(struct trainer *t)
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

static struct comparison comparison_from(const struct trainer *t, struct candidate start, bool mute)
{
    start.loss = mean_loss(t, start.logits);
    return (struct comparison){start, start, mute};
}

/* Gives the candidate's loss. */
static double consider(const struct trainer *t, struct comparison *comparison,
                       struct candidate candidate)
{
    candidate.loss = mean_loss(t, candidate.logits);
    if (candidate.loss < comparison->best.loss && improves(t, comparison, candidate.logits))
        comparison->best = candidate;
    return candidate.loss;
}

static struct regression regression_on(const struct trainer *t, const float *a, const float *b)
{
    return (struct regression){.rows = t->rows,
                               .options = t->options,
                               .labels = t->labels,
                               .sources = {a, b},
                               .source_count = b ? 2 : 1,
                               .folds = t->folds};
}

static struct fold_fits no_fits_yet(const struct trainer *t)
{
    return (struct fold_fits){t->fold_count, t->training->threads};
}

/* Fits a scale on each of one or two sets of logits. Gives the cross-validated result. */
static const float *rescale(struct trainer *t, const float *a, const float *b, double *scales)
{
    struct regression r = regression_on(t, a, b);
    CLEANUP(fold_fits) struct fold_fits fits = no_fits_yet(t);
    float *logits = new_logits(t), parameters[LANES] = {0};

    if (!logits || !folds_predict(logits, &r, &fits, t->err) ||
        !regression_fit(&r, NO_FOLD, parameters, t->err))
        return NULL;
    for (size_t s = 0; s < r.source_count; s++)
        scales[s] = regression_scale(&r, parameters, s);
    return logits;
}

static const float *model_logits(struct trainer *t, size_t view, size_t readout)
{
    float *logits = new_logits(t);

    for (size_t row = 0; logits && row < t->rows; row++)
        memcpy(logits + row * t->options,
               t->training->rows[row].evidence[readout].views[view].logits,
               t->options * sizeof *logits);
    return logits;
}

static struct regression regression_for(const struct trainer *t, const float *logits,
                                        const struct inputs *inputs, enum method method)
{
    const size_t widths[] = {[METHOD_BIAS] = inputs->fields_at,
                             [METHOD_FIELDS] = inputs->features_at,
                             [METHOD_HEAD] = inputs->end};
    struct regression r = regression_on(t, logits, NULL);

    r.inputs = inputs->values;
    r.penalties = inputs->penalties;
    r.width = widths[method];
    r.stride = inputs->end;
    return r;
}

/* The best penalty leaves a head underconfident, so a temperature is fitted after it. */
static bool try_heads(struct trainer *t, struct comparison *comparison, const float *logits,
                      struct inputs *inputs, size_t readout)
{
    struct regression r = regression_for(t, logits, inputs, METHOD_HEAD);
    CLEANUP(fold_fits) struct fold_fits fits = no_fits_yet(t);
    float *unseen = new_logits(t);
    double previous = INFINITY;

    for (size_t i = 0; unseen && i < COUNT_OF(PENALTIES); i++) {
        struct candidate head = {METHOD_HEAD, readout, PENALTIES[i]};

        inputs_set_feature_penalty(inputs, head.penalty);
        if (!folds_predict(unseen, &r, &fits, t->err) ||
            !(head.logits = rescale(t, unseen, NULL, &head.sharpness)))
            return false;

        double loss = consider(t, comparison, head);
        if (loss > previous * (1 - WORTHWHILE))
            break;
        previous = loss;
    }
    return unseen;
}

static bool try_readout(struct trainer *t, struct comparison *comparison, const struct fit *fit,
                        size_t view, size_t readout)
{
    CLEANUP(inputs) struct inputs inputs = {0};
    const float *logits = model_logits(t, view, readout);

    if (!logits || !inputs_gather(&inputs, t->training, fit, view, readout, t->err))
        return false;
    for (enum method m = METHOD_TEMPERATURE; m <= METHOD_FIELDS; m++) {
        struct regression r = regression_for(t, logits, &inputs, m);
        CLEANUP(fold_fits) struct fold_fits fits = no_fits_yet(t);

        if (m == METHOD_FIELDS && inputs.field_count == 0)
            break;

        float *unseen = new_logits(t);
        if (!unseen || !folds_predict(unseen, &r, &fits, t->err))
            return false;
        consider(t, comparison, (struct candidate){m, readout, .sharpness = 1, .logits = unseen});
    }
    return inputs.feature_count == 0 || try_heads(t, comparison, logits, &inputs, readout);
}

/* Fits the chosen method on all the rows. */
static bool finish_view(struct trainer *t, struct fit *fit, size_t view,
                        const struct candidate *chosen, struct arena *arena)
{
    struct view_fit *out = &fit->views[view];
    double temperature = t->training->rows[0].evidence[chosen->readout].views[view].temperature;
    CLEANUP(inputs) struct inputs inputs = {0};

    *out = (struct view_fit){true, chosen->readout, .scale = 1 / temperature};
    if (chosen->method == METHOD_NONE)
        return true;

    const float *logits = model_logits(t, view, chosen->readout);
    if (!logits || !inputs_gather(&inputs, t->training, fit, view, chosen->readout, t->err))
        return false;
    inputs_set_feature_penalty(&inputs, chosen->penalty);

    struct regression r = regression_for(t, logits, &inputs, chosen->method);
    CLEANUP(mem) float *parameters = mem_alloc(regression_size(&r), sizeof *parameters, t->err);
    if (!parameters || !regression_fit(&r, NO_FOLD, parameters, t->err))
        return false;
    out->scale *= chosen->sharpness * regression_scale(&r, parameters, 0);
    return inputs_unfold(out, &inputs, parameters, t->options, r.width, chosen->sharpness, arena,
                         t->err);
}

static bool compare_methods(struct trainer *t, struct comparison *comparison, const struct fit *fit,
                            size_t view)
{
    const struct identity *model = &t->training->models[view];
    size_t usual = model->default_readout;
    struct candidate start = {METHOD_NONE, usual, .logits = model_logits(t, view, usual)};

    if (!start.logits)
        return false;
    *comparison = comparison_from(t, start, t->training->rows[0].evidence[usual].views[view].mute);
    for (size_t readout = 0; readout < identity_readout_count(model); readout++)
        if (!try_readout(t, comparison, fit, view, readout))
            return false;
    return true;
}

/* Logits as distribution_pool() takes them, with its floor under them. */
static const float *floored(struct trainer *t, const float *logits)
{
    float *out = new_logits(t);
    double p[MAX_OPTIONS];

    for (size_t row = 0; out && row < t->rows; row++) {
        distribution_softmax(p, logits + row * t->options, t->options);
        for (size_t k = 0; k < t->options; k++)
            out[row * t->options + k] = distribution_logit(p[k]);
    }
    return out;
}

static const float *pooled(struct trainer *t, const float *a, const float *b, double share)
{
    const float *x = floored(t, a), *y = floored(t, b);
    float *out = x && y ? new_logits(t) : NULL;

    for (size_t i = 0; out && i < t->rows * t->options; i++)
        out[i] = (float)(share * x[i] + (1 - share) * y[i]);
    return out;
}

/* In a pool's candidate, METHOD_NONE leaves both views unfitted; any other takes their best. */
static bool compare_pools(struct trainer *t, struct comparison *comparison,
                          const struct comparison views[MAX_VIEWS])
{
    const float *a = views[0].best.logits, *b = views[1].best.logits;
    double share = t->training->share, scales[MAX_VIEWS];
    struct candidate start = {METHOD_NONE, .share = share, .power = 1};

    if (!(start.logits = pooled(t, views[0].start.logits, views[1].start.logits, share)))
        return false;
    *comparison = comparison_from(t, start, views[0].start_is_mute && views[1].start_is_mute);

    struct candidate tempered = start;
    if (!(tempered.logits = rescale(t, start.logits, NULL, &tempered.power)))
        return false;
    consider(t, comparison, tempered);
    consider(t, comparison, (struct candidate){METHOD_HEAD, .share = 1, .power = 1, .logits = a});
    consider(t, comparison, (struct candidate){METHOD_HEAD, .share = 0, .power = 1, .logits = b});

    struct candidate both = {METHOD_HEAD};
    if (!(a = floored(t, a)) || !(b = floored(t, b)) || !(both.logits = rescale(t, a, b, scales)))
        return false;
    both.power = scales[0] + scales[1];
    both.share = scales[0] / both.power;
    consider(t, comparison, both);
    return true;
}

static bool choose(struct trainer *t, struct fit *fit, struct candidate chosen[MAX_VIEWS])
{
    struct comparison views[MAX_VIEWS], pool;

    for (size_t v = 0; v < t->training->model_count; v++) {
        if (!compare_methods(t, &views[v], fit, v))
            return false;
        chosen[v] = views[v].best;
    }
    if (t->training->model_count < MAX_VIEWS)
        return true;
    if (!compare_pools(t, &pool, views))
        return false;
    fit->share = pool.best.share;
    fit->power = fmin(fmax(pool.best.power, LEAST_POWER), 1 / LEAST_POWER);
    for (size_t v = 0; pool.best.method == METHOD_NONE && v < MAX_VIEWS; v++)
        chosen[v] = views[v].start;
    return true;
}

bool train(struct trained *out, const struct training *training, struct arena *arena,
           struct error *err)
{
    CLEANUP(trainer)
    struct trainer t = {training, training->count, training->question->option_count, .err = err};
    struct candidate chosen[MAX_VIEWS] = {0};
    struct fit *fit = &out->fit;

    *out = (struct trained){.fit = {.question = *training->question, .share = 1, .power = 1}};
    t.labels = arena_alloc(&t.scratch, t.rows, sizeof *t.labels, err);
    t.folds = arena_alloc(&t.scratch, t.rows, sizeof *t.folds, err);
    if (!t.labels || !t.folds)
        return false;
    for (size_t row = 0; row < t.rows; row++)
        t.labels[row] = training->rows[row].label;
    out->folds = t.fold_count = folds_assign(t.folds, training->rows, t.rows, err);
    if (!out->folds || !inputs_find_fields(fit, training, arena, err) || !choose(&t, fit, chosen))
        return false;

    /* A second model that was skipped, and that the labels give no weight, is still skipped. */
    size_t used = training->share == 1 && fit->share == 1 ? 1 : training->model_count;
    for (size_t v = 0; v < used; v++) {
        out->methods[v] = chosen[v].method;
        out->unseen[v] =
            arena_copy(arena, chosen[v].logits, t.rows * t.options, sizeof(float), err);
        if (!out->unseen[v] || !finish_view(&t, fit, v, &chosen[v], arena))
            return false;
    }
    if (!fit->views[0].field_weights && !fit->views[1].field_weights)
        fit->field_count = 0;
    return true;
}
