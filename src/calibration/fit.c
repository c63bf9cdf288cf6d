#include "calibration/fit.h"

#include "base/numbers.h"
#include "calibration/distribution.h"

#include <math.h>

/* The odds against the answer from which a scarce option counts as its rival. */
static const double SCARCE_RIVAL = 0.2;

const char *const fit_reading_names[] = {"", "start", "all", NULL};

bool state_field_find(const struct state_field *field, const json_t *state, double *value)
{
    for (size_t i = 0; i < field->depth; i++)
        state = json_object_get(state, field->path[i]);
    *value = json_is_boolean(state) ? json_is_true(state) : json_number_value(state);
    return json_is_boolean(state) || json_is_number(state);
}

double state_field_input(double value)
{
    return copysign(log1p(fabs(value)), value);
}

bool fit_read_fields(float *inputs, const struct fit *fit, const json_t *state)
{
    bool whole = true;

    for (size_t i = 0; i < fit->field_count; i++) {
        const struct state_field *field = &fit->fields[i];
        double value;

        if (!state_field_find(field, state, &value)) {
            value = field->typical;
            whole = false;
        }
        inputs[i] = (float)state_field_input(fmin(fmax(value, field->least), field->most));
    }
    return whole;
}

void fit_lift_scarce(float *logits, const struct fit *fit, const struct view_fit *own,
                     const struct view *view)
{
    size_t count = fit->question.option_count;
    double best = -INFINITY, models_best = -INFINITY;

    if (!fit->scarce || own->scarce_scale == 0)
        return;
    for (size_t k = 0; k < count; k++) {
        if (!fit->scarce[k]) {
            best = fmax(best, logits[k]);
            models_best = fmax(models_best, view->logits[k]);
        }
    }
    for (size_t k = 0; k < count; k++) {
        double lead = own->scarce_scale * view->temperature * (view->logits[k] - models_best);

        if (fit->scarce[k])
            logits[k] = (float)fmax(logits[k], best + lead - own->scarce_handicap);
    }
}

static const float *features_for(const struct view_fit *own, const struct view *view)
{
    const float *best = view->features;
    size_t count = own->feature_count;
    double highest = -INFINITY;

    for (size_t w = 0; own->by_window && view->window_features && w < view->windows; w++) {
        const float *features = view->window_features + w * count;
        double lead = dot(own->feature_weights + NOUL_YES * count, features, count) -
                      dot(own->feature_weights + NOUL_NO * count, features, count);

        best = lead > highest ? features : best;
        highest = fmax(highest, lead);
    }
    return best;
}

static void apply_view(double *p, const struct fit *fit, const struct view_fit *own,
                       const struct view *view, const float *fields, const double *of_words)
{
    const float *features = features_for(own, view);
    float logits[MAX_OPTIONS];

    for (size_t k = 0; k < fit->question.option_count; k++) {
        double z = own->scale * view->temperature * view->logits[k] + own->word_scale * of_words[k];

        if (own->bias)
            z += own->bias[k];
        if (own->feature_weights)
            z += dot(own->feature_weights + k * own->feature_count, features, own->feature_count);
        if (own->field_weights)
            z += dot(own->field_weights + k * fit->field_count, fields, fit->field_count);
        logits[k] = (float)z;
    }
    fit_lift_scarce(logits, fit, own, view);
    distribution_softmax(p, logits, fit->question.option_count);
}

static void pool_views(const struct fit *fit, struct calibrated *out)
{
    size_t count = fit->question.option_count;
    float logits[MAX_OPTIONS];

    distribution_pool(out->pooled, out->views[0], out->views[1], fit->share, count);
    for (size_t k = 0; k < count; k++)
        logits[k] = (float)(fit->power * log(out->pooled[k]));
    distribution_softmax(out->pooled, logits, count);
}

/* The labels cannot say how often such an answer is wrong, since they lack the rival. */
static bool may_be_scarce(const struct fit *fit, const double *p)
{
    size_t count = fit->question.option_count;

    for (size_t k = 0; fit->scarce && k < count; k++)
        if (fit->scarce[k] && p[k] >= SCARCE_RIVAL * p[answer_top_option(p, count)])
            return true;
    return false;
}

static bool is_unfamiliar(const struct fit *fit, const struct evidence *evidence)
{
    double measures[MEASURE_COUNT];

    if (!fit->familiarity.set)
        return false;
    familiarity_measure(measures, &fit->familiarity, &fit->words, NULL, evidence);
    return familiarity_score(&fit->familiarity, measures) > fit->familiarity.limit;
}

void fit_apply(const struct fit *fit, const struct evidence *evidence, struct calibrated *out)
{
    size_t count = fit->question.option_count, present = 0;
    float fields[MAX_STATE_FIELDS];
    double of_words[MAX_OPTIONS];

    words_weigh(of_words, &fit->words, count, evidence->state);
    out->reasons =
        fit_read_fields(fields, fit, evidence->state) ? 0 : REASON_BIT(REASON_UNCALIBRATED);
    for (size_t k = 0; k < count; k++)
        out->pooled[k] = 1 / (double)count;
    for (size_t v = 0; v < MAX_VIEWS; v++) {
        if (!fit->views[v].used || evidence->views[v].status != VIEW_PRESENT)
            continue;
        apply_view(out->views[v], fit, &fit->views[v], &evidence->views[v], fields, of_words);
        memcpy(out->pooled, out->views[v], count * sizeof *out->pooled);
        present++;
    }
    if (present == MAX_VIEWS)
        pool_views(fit, out);
    if (fit->unreachable[fit_side(fit->question.type, out->pooled)] ||
        may_be_scarce(fit, out->pooled))
        out->reasons |= REASON_BIT(REASON_NO_THRESHOLD);
    if (is_unfamiliar(fit, evidence))
        out->reasons |= REASON_BIT(REASON_UNFAMILIAR);
}

enum side fit_side(enum question_type type, const double *p)
{
    if (type != QUESTION_NOUL)
        return SIDE_ALL;
    return p[NOUL_YES] >= 0.5 ? SIDE_YES : SIDE_NO;
}

const char *fit_threshold_name(enum side side)
{
    static const char *const names[SIDE_COUNT] = {"min_confidence", "yes_above", "no_below"};

    return names[side];
}

struct threshold *fit_threshold(struct thresholds *thresholds, enum side side)
{
    if (side == SIDE_ALL)
        return &thresholds->min_confidence;
    return side == SIDE_YES ? &thresholds->yes_above : &thresholds->no_below;
}

unsigned fit_waived_reasons(const struct fit *fit)
{
    if (fit->long_states.reading == READING_START)
        return REASON_BIT(REASON_TRUNCATED);
    return fit->long_states.reading == READING_ALL ? REASON_BIT(REASON_WINDOWED) : 0;
}
