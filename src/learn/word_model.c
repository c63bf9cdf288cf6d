#include "learn/word_model.h"

#include "learn/inputs.h"

#include <math.h>

/* Weights are kept to three decimals, which makes the file a third of the size. */
static const double PRECISION = 1000;

bool word_model_begin(struct word_model *out, struct trainer *t)
{
    struct observations more = t->training->word_rows;
    struct observation *rows = arena_alloc(&t->scratch, t->rows + more.count, sizeof *rows, t->err);

    if (!rows)
        return false;
    for (size_t i = 0; i < t->rows + more.count; i++)
        rows[i] = i < t->rows ? t->training->rows[i] : more.each[i - t->rows];
    out->training = *t->training;
    out->training.rows = rows;
    out->training.count = more.count > 0 ? observations_sort(rows, t->rows + more.count) : t->rows;
    return trainer_begin(&out->trainer, &out->training, t->err);
}

void word_model_cleanup(struct word_model *model)
{
    trainer_cleanup(&model->trainer);
}

/* The question's own rows are among the words' rows, in the same order. */
static const float *own_logits(const struct word_model *model, struct trainer *t)
{
    float *logits = trainer_logits(t);

    for (size_t row = 0, at = 0; logits && row < t->rows; row++, at++) {
        const struct observation *own = &t->training->rows[row], *all = model->training.rows;

        while (all[at].mark != own->mark || all[at].label != own->label)
            at++;
        memcpy(logits + row * t->options, model->tuned.logits + at * t->options,
               t->options * sizeof *logits);
    }
    return logits;
}

/* Fits the regression again with its fields evened out, and takes that if it is better. */
static bool try_even_fields(struct word_model *model, const struct words *words,
                            const struct term_use *uses)
{
    struct trainer *t = &model->trainer;
    struct regression r = model->regression;
    size_t count = r.sparse.starts[t->rows];
    struct sparse_input *inputs =
        arena_copy(&t->scratch, r.sparse.each, count, sizeof *inputs, t->err);
    float *scales = arena_alloc(&t->scratch, words->count, sizeof *scales, t->err);
    struct candidate tuned = {0};

    if (!inputs || !scales)
        return false;
    vocabulary_even_fields(scales, words, uses);
    for (size_t i = 0; i < count; i++)
        inputs[i].value *= scales[inputs[i].column];
    r.sparse.each = inputs;
    if (!trainer_tune(t, &tuned, r))
        return false;
    if (tuned.loss < model->tuned.loss) {
        model->regression = r;
        model->tuned = tuned;
        model->scales = scales;
    }
    return true;
}

bool word_model_tune(struct word_model *model, struct trainer *t, const struct words *words,
                     const struct term_use *uses)
{
    struct trainer *own = &model->trainer;

    if (words->count == 0)
        return true;
    model->regression = trainer_regression(own, NULL, NULL);
    inputs_use_constant(&model->regression);
    return vocabulary_read_rows(&model->regression.sparse, words, &model->training, &own->scratch,
                                t->err) &&
           trainer_tune(own, &model->tuned, model->regression) &&
           (words->field_count == 1 || try_even_fields(model, words, uses)) &&
           (model->unseen = own_logits(model, t));
}

/* Where `word_rows` taught both sides, the few rows that are left can neither improve their biases
 * nor show a small gain. Then only the two scales are fitted, and the doubt goes to the mixture. */
bool word_model_offer(const struct word_model *model, struct trainer *t,
                      struct comparison *comparison)
{
    if (!model->unseen)
        return true;

    bool has_word_rows = t->training->word_rows.count > 0;
    struct candidate mixed = comparison->best;
    struct regression r = trainer_regression(t, mixed.logits, model->unseen);
    if (!has_word_rows)
        inputs_use_constant(&r);

    const float *parameters = trainer_fit(t, &r, NULL);
    float *bias = arena_alloc(&t->scratch, t->options, sizeof *bias, t->err);
    if (!parameters || !bias || !(mixed.logits = trainer_cross_validate(t, &r)))
        return false;
    for (size_t s = 0; s < r.source_count; s++)
        mixed.scales[s] = regression_scale(&r, parameters, s);
    for (size_t k = 0; !has_word_rows && k < t->options; k++)
        bias[k] = inputs_constant_bias(parameters, k);
    mixed.bias = bias;

    struct comparison both =
        comparison_from(t, has_word_rows ? mixed : comparison->best,
                        comparison->start_is_mute && mixed.method == METHOD_NONE);
    comparison_consider(&both, t, has_word_rows ? comparison->best : mixed);
    comparison->best = both.best;
    return true;
}

bool word_model_finish(struct word_model *model, struct words *words, struct arena *arena)
{
    struct trainer *t = &model->trainer;
    struct regression *r = &model->regression;
    double sharpness = model->tuned.sharpness;

    candidate_set_penalty(r, &model->tuned);

    const float *parameters = trainer_fit(t, r, model->tuned.parameters);
    float *weights = arena_alloc(arena, t->options, words->count * sizeof *weights, t->err);
    if (!parameters || !weights)
        return false;
    for (size_t k = 0; k < t->options; k++) {
        model->bias[k] = (float)(sharpness * inputs_constant_bias(parameters, k));
        for (size_t i = 0; i < words->count; i++)
            weights[k * words->count + i] =
                (float)(round(PRECISION * sharpness * (model->scales ? model->scales[i] : 1) *
                              regression_sparse_weight(r, parameters, i, k)) /
                        PRECISION);
    }
    words->weights = weights;
    return true;
}

static bool scale_weights(const float **weights, size_t count, double factor, struct arena *arena,
                          struct error *err)
{
    float *scaled = *weights ? arena_alloc(arena, count, sizeof *scaled, err) : NULL;

    if (!scaled)
        return !*weights;
    for (size_t i = 0; i < count; i++)
        scaled[i] = (float)(factor * (*weights)[i]);
    *weights = scaled;
    return true;
}

bool word_model_mix(struct view_fit *view, const struct word_model *model,
                    const struct candidate *chosen, const struct fit *fit, struct arena *arena,
                    struct error *err)
{
    size_t options = fit->question.option_count;
    float *bias = arena_alloc(arena, options, sizeof *bias, err);
    double own = chosen->scales[0];

    if (!bias)
        return false;
    view->word_scale = chosen->scales[1];
    for (size_t k = 0; k < options; k++)
        bias[k] = (float)(own * (view->bias ? view->bias[k] : 0) +
                          view->word_scale * model->bias[k] + chosen->bias[k]);
    view->bias = bias;
    view->scale *= own;
    return scale_weights(&view->feature_weights, options * view->feature_count, own, arena, err) &&
           scale_weights(&view->field_weights, options * fit->field_count, own, arena, err);
}
