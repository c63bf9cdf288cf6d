#include "learn/inputs.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "learn/lanes.h"

#include <math.h>

/* A field must be in this share of the rows. An answer on a state that lacks it is uncalibrated. */
static const double FIELD_PRESENCE = 0.95;

/* A field that nearly all states have is in one of the first few, so only those are searched. */
enum { STATES_SEARCHED = 20, MAX_CANDIDATES = 4 * MAX_STATE_FIELDS };

/* The prior's standard deviation, in logits, of a standardised field's weight. A bias has 1. */
static const double FIELD_SPREAD = 0.5;

/* Scaled down so that the loss curves alike in every weight, and L-BFGS needs few steps. */
static const double FIELD_SIZE = 0.2;
#define CONSTANT 0.5f
#define BIAS_PENALTY (CONSTANT * CONSTANT)

struct field_list {
    struct state_field fields[MAX_CANDIDATES];
    size_t count;
};

static bool same_path(const struct state_field *a, const struct state_field *b)
{
    for (size_t i = 0; i < a->depth && i < b->depth; i++)
        if (strcmp(a->path[i], b->path[i]) != 0)
            return false;
    return a->depth == b->depth;
}

static void collect(struct field_list *found, const json_t *value, struct state_field at)
{
    const char *key;
    json_t *inner;

    if (json_is_number(value) || json_is_boolean(value)) {
        for (size_t i = 0; i < found->count; i++)
            if (same_path(&found->fields[i], &at))
                return;
        if (found->count < MAX_CANDIDATES)
            found->fields[found->count++] = at;
    } else if (at.depth++ < MAX_FIELD_DEPTH) {
        json_object_foreach ((json_t *)value, key, inner) {
            at.path[at.depth - 1] = key;
            collect(found, inner, at);
        }
    }
}

/* Rounds down to the leading digit of the value, or of the range if that is finer. A range's exact
 * ends would put two rows' own values in the file. */
static double round_down(double value, double range)
{
    double unit = pow(10, floor(log10(fmin(fabs(value), range))));
    double rounded = floor(value / unit) * unit;

    return isfinite(rounded) ? fmin(rounded, value) : value;
}

/* Sets the field's range and typical value. Gives false if it is rare or constant. */
static bool measure_field(struct state_field *field, const struct training *t)
{
    double sum = 0, present = 0, value;

    field->least = INFINITY;
    field->most = -INFINITY;
    for (size_t row = 0; row < t->count; row++) {
        if (!state_field_find(field, training_state(t, row), &value))
            continue;
        field->least = fmin(field->least, value);
        field->most = fmax(field->most, value);
        sum += state_field_input(value);
        present++;
    }
    if (present < FIELD_PRESENCE * (double)t->count || field->least == field->most)
        return false;

    double mean = copysign(expm1(fabs(sum / present)), sum); /* undoes state_field_input() */
    field->typical = fmin(fmax(mean, field->least), field->most);

    double range = field->most - field->least;
    field->least = round_down(field->least, range);
    field->most = -round_down(-field->most, range);
    return true;
}

bool inputs_find_fields(struct fit *fit, const struct training *training, struct arena *arena,
                        struct error *err)
{
    struct field_list found = {.count = 0};

    for (size_t row = 0; row < min_size(training->count, STATES_SEARCHED); row++)
        collect(&found, training_state(training, row), (struct state_field){0});
    fit->field_count = 0;
    for (size_t i = 0; i < found.count && fit->field_count < MAX_STATE_FIELDS; i++)
        if (measure_field(&found.fields[i], training))
            found.fields[fit->field_count++] = found.fields[i];
    fit->fields = arena_copy(arena, found.fields, fit->field_count, sizeof *fit->fields, err);
    return fit->fields;
}

/* Gives `count` columns a mean of 0 and a standard deviation of `size`. */
static void standardise(struct inputs *in, size_t rows, size_t first, size_t count, double size)
{
    for (size_t j = first; j < first + count; j++) {
        double mean = 0, variance = 0;

        for (size_t row = 0; row < rows; row++)
            mean += in->values[row * in->end + j] / (double)rows;
        for (size_t row = 0; row < rows; row++)
            variance += pow(in->values[row * in->end + j] - mean, 2) / (double)rows;

        /* A column that varies only by rounding would be all noise. */
        bool varies = sqrt(variance) > 1e-6 + 1e-4 * fabs(mean);
        in->centres[j] = mean;
        in->gains[j] = varies ? size / sqrt(variance) : 0;
        for (size_t row = 0; row < rows; row++) {
            float *value = &in->values[row * in->end + j];

            *value = (float)((*value - mean) * in->gains[j]);
        }
    }
}

bool inputs_gather(struct inputs *out, const struct training *training, const struct fit *fit,
                   size_t view, size_t readout, struct error *err)
{
    const struct view *first = &training->rows[0].evidence[readout].views[view];
    size_t features = first->features ? first->feature_count : 0;

    *out = (struct inputs){.field_count = fit->field_count, .feature_count = features};
    out->fields_at = LANES;
    out->features_at = out->fields_at + round_up(fit->field_count, LANES);
    out->end = out->features_at + round_up(features, LANES);
    out->values = mem_alloc(training->count, out->end * sizeof *out->values, err);
    out->penalties = mem_alloc(out->end, sizeof *out->penalties, err);
    out->centres = mem_alloc(out->end, sizeof *out->centres, err);
    out->gains = mem_alloc(out->end, sizeof *out->gains, err);
    if (!out->values || !out->penalties || !out->centres || !out->gains)
        return false;

    for (size_t row = 0; row < training->count; row++) {
        const struct evidence *evidence = &training->rows[row].evidence[readout];
        float *values = out->values + row * out->end;

        values[0] = CONSTANT;
        fit_read_fields(values + out->fields_at, fit, evidence->state);
        if (features > 0)
            memcpy(values + out->features_at, evidence->views[view].features,
                   features * sizeof *values);
    }
    standardise(out, training->count, out->fields_at, fit->field_count, FIELD_SIZE);
    if (features > 0)
        standardise(out, training->count, out->features_at, features, 1 / sqrt((double)features));
    out->penalties[0] = BIAS_PENALTY;
    for (size_t j = out->fields_at; j < out->features_at; j++)
        out->penalties[j] = (float)pow(FIELD_SIZE / FIELD_SPREAD, 2);
    return true;
}

bool inputs_add_windows(struct inputs *inputs, const struct training *training, size_t view,
                        size_t readout, struct error *err)
{
    size_t *bags = inputs->bags = mem_alloc(training->count + 1, sizeof *bags, err);

    for (size_t row = 0; bags && row < training->count; row++) {
        const struct view *seen = &training->rows[row].evidence[readout].views[view];

        bags[row + 1] = bags[row] + 1 + (seen->window_features ? seen->windows : 0);
    }

    float *values =
        bags ? mem_alloc(bags[training->count], inputs->end * sizeof *values, err) : NULL;
    if (!values)
        return false;
    for (size_t row = 0; row < training->count; row++) {
        const float *next = training->rows[row].evidence[readout].views[view].window_features;

        for (size_t i = bags[row]; i < bags[row + 1]; i++) {
            float *x = memcpy(values + i * inputs->end, inputs->values + row * inputs->end,
                              inputs->end * sizeof *x);

            for (size_t j = inputs->features_at;
                 next && i > bags[row] && j < inputs->features_at + inputs->feature_count; j++)
                x[j] = (float)((*next++ - inputs->centres[j]) * inputs->gains[j]);
        }
    }
    mem_free(inputs->values);
    inputs->values = values;
    return true;
}

void inputs_cleanup(struct inputs *inputs)
{
    mem_free(inputs->values);
    mem_free(inputs->penalties);
    mem_free(inputs->centres);
    mem_free(inputs->gains);
    mem_free(inputs->bags);
}

void inputs_use_constant(struct regression *r)
{
    static const float constant[LANES] = {CONSTANT}, penalties[LANES] = {BIAS_PENALTY};

    r->inputs = constant;
    r->penalties = penalties;
    r->width = r->tuned_from = LANES;
    r->stride = 0;
}

float inputs_constant_bias(const float *parameters, size_t option)
{
    return parameters[option * LANES] * CONSTANT;
}

/* Gives what the group's centres take from the bias. */
static double unfold_group(float *out, const struct inputs *in, const float *weights, size_t first,
                           size_t count, double factor)
{
    double shift = 0;

    for (size_t j = 0; j < count; j++) {
        out[j] = (float)(factor * weights[first + j] * in->gains[first + j]);
        shift += out[j] * in->centres[first + j];
    }
    return shift;
}

bool inputs_unfold(struct view_fit *out, const struct inputs *inputs, const float *weights,
                   size_t options, size_t width, double factor, struct arena *arena,
                   struct error *err)
{
    size_t fields = width > inputs->fields_at ? inputs->field_count : 0;
    size_t features = width > inputs->features_at ? inputs->feature_count : 0;
    float *bias = arena_alloc(arena, options, (1 + fields + features) * sizeof *bias, err);

    if (!bias)
        return false;

    float *of_fields = bias + options, *of_features = of_fields + options * fields;
    for (size_t k = 0; width > 0 && k < options; k++) {
        const float *w = weights + k * width;

        bias[k] = (float)(factor * w[0] * CONSTANT -
                          unfold_group(of_fields + k * fields, inputs, w, inputs->fields_at, fields,
                                       factor) -
                          unfold_group(of_features + k * features, inputs, w, inputs->features_at,
                                       features, factor));
    }
    out->bias = width > 0 ? bias : NULL;
    out->field_weights = fields > 0 ? of_fields : NULL;
    out->feature_weights = features > 0 ? of_features : NULL;
    out->feature_count = features;
    return true;
}
