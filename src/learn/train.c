#include "learn/train.h"

#include "base/mem.h"
#include "calibration/distribution.h"
#include "learn/inputs.h"
#include "learn/word_model.h"

#include <math.h>

const char *const train_method_names[] = {"none", "temperature", "bias", "fields", "head", NULL};

static const float *model_logits(struct trainer *t, size_t view, size_t readout)
{
    float *logits = trainer_logits(t);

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
    struct regression r = trainer_regression(t, logits, NULL);

    r.inputs = inputs->values;
    r.penalties = inputs->penalties;
    r.width = widths[method];
    r.stride = inputs->end;
    r.tuned_from = inputs->features_at;
    r.bags = inputs->bags;
    return r;
}

static bool has_windows(const struct training *training, size_t view, size_t readout)
{
    for (size_t row = 0; row < training->count; row++)
        if (training->rows[row].evidence[readout].views[view].window_features)
            return true;
    return false;
}

static bool try_readout(struct trainer *t, struct comparison *comparison, const struct fit *fit,
                        size_t view, size_t readout)
{
    CLEANUP(inputs) struct inputs inputs = {0};
    const float *logits = model_logits(t, view, readout);

    if (!logits || !inputs_gather(&inputs, t->training, fit, view, readout, t->err))
        return false;
    for (enum method m = METHOD_TEMPERATURE; m <= METHOD_HEAD; m++) {
        struct regression r = regression_for(t, logits, &inputs, m);
        struct candidate candidate = {m, readout, .sharpness = 1};

        if ((m == METHOD_FIELDS && inputs.field_count == 0) ||
            (m == METHOD_HEAD && inputs.feature_count == 0))
            continue;
        if (m == METHOD_HEAD ? !trainer_tune(t, &candidate, r)
                             : !(candidate.logits = trainer_cross_validate(t, &r)))
            return false;
        comparison_consider(comparison, t, candidate);
    }
    if (!has_windows(t->training, view, readout))
        return true;

    struct candidate by_window = {METHOD_HEAD, readout, .by_window = true};
    if (!inputs_add_windows(&inputs, t->training, view, readout, t->err) ||
        !trainer_tune(t, &by_window, regression_for(t, logits, &inputs, METHOD_HEAD)))
        return false;
    comparison_consider(comparison, t, by_window);
    return true;
}

/* Fits the chosen method on all the rows. */
static bool finish_view(struct trainer *t, struct fit *fit, size_t view,
                        const struct candidate *chosen, struct arena *arena)
{
    struct view_fit *out = &fit->views[view];
    double temperature = t->training->rows[0].evidence[chosen->readout].views[view].temperature;
    CLEANUP(inputs) struct inputs inputs = {0};

    *out = (struct view_fit){true, chosen->readout, .scale = 1 / temperature,
                             .by_window = chosen->by_window};
    if (chosen->method == METHOD_NONE)
        return true;

    const float *logits = model_logits(t, view, chosen->readout);
    if (!logits || !inputs_gather(&inputs, t->training, fit, view, chosen->readout, t->err) ||
        (chosen->by_window &&
         !inputs_add_windows(&inputs, t->training, view, chosen->readout, t->err)))
        return false;

    struct regression r = regression_for(t, logits, &inputs, chosen->method);
    candidate_set_penalty(&r, chosen);

    const float *parameters = trainer_fit(t, &r, chosen->parameters);
    if (!parameters)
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
    float *out = trainer_logits(t);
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
    float *out = x && y ? trainer_logits(t) : NULL;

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
    if (!(tempered.logits = trainer_rescale(t, start.logits, NULL, &tempered.power)))
        return false;
    comparison_consider(comparison, t, tempered);
    comparison_consider(comparison, t,
                        (struct candidate){METHOD_HEAD, .share = 1, .power = 1, .logits = a});
    comparison_consider(comparison, t,
                        (struct candidate){METHOD_HEAD, .share = 0, .power = 1, .logits = b});

    struct candidate both = {METHOD_HEAD};
    if (!(a = floored(t, a)) || !(b = floored(t, b)) ||
        !(both.logits = trainer_rescale(t, a, b, scales)))
        return false;
    both.power = scales[0] + scales[1];
    both.share = scales[0] / both.power;
    comparison_consider(comparison, t, both);
    return true;
}

/* Sets each view's candidate, and gives the logits of the answer. */
static const float *choose(struct trainer *t, struct fit *fit, const struct word_model *words,
                           struct candidate chosen[MAX_VIEWS])
{
    struct comparison views[MAX_VIEWS], pool;

    for (size_t v = 0; v < t->training->model_count; v++) {
        if (!compare_methods(t, &views[v], fit, v) || !word_model_offer(words, t, &views[v]))
            return NULL;
        chosen[v] = views[v].best;
    }
    if (t->training->model_count < MAX_VIEWS)
        return chosen[0].logits;
    if (!compare_pools(t, &pool, views))
        return NULL;
    fit->share = pool.best.share;
    fit->power = fmin(fmax(pool.best.power, LEAST_POWER), 1 / LEAST_POWER);
    for (size_t v = 0; pool.best.method == METHOD_NONE && v < MAX_VIEWS; v++)
        chosen[v] = views[v].start;
    return pool.best.logits;
}

static bool finish_views(struct trained *out, struct trainer *t, struct word_model *words,
                         const struct candidate chosen[MAX_VIEWS], struct arena *arena)
{
    struct fit *fit = &out->fit;
    /* A second model that was skipped, and that the labels give no weight, is still skipped. */
    size_t used = t->training->share == 1 && fit->share == 1 ? 1 : t->training->model_count;

    for (size_t v = 0; v < used; v++) {
        out->methods[v] = chosen[v].method;
        out->unseen[v] =
            arena_copy(arena, chosen[v].logits, t->rows * t->options, sizeof(float), t->err);
        if (!out->unseen[v] || !finish_view(t, fit, v, &chosen[v], arena))
            return false;
        if (chosen[v].bias &&
            !((fit->words.weights || word_model_finish(words, &fit->words, arena)) &&
              word_model_mix(&fit->views[v], words, &chosen[v], fit, arena, t->err)))
            return false;
    }
    if (!fit->views[0].field_weights && !fit->views[1].field_weights)
        fit->field_count = 0;
    return fit->words.weights || vocabulary_drop_pairs(&fit->words, out->term_uses, arena, t->err);
}

bool train(struct trained *out, const struct training *training, struct arena *arena,
           struct error *err)
{
    CLEANUP(trainer) struct trainer t = {0};
    struct candidate chosen[MAX_VIEWS] = {0};
    CLEANUP(word_model) struct word_model words = {0};
    struct fit *fit = &out->fit;
    double *losses = arena_alloc(arena, training->count, sizeof *losses, err);
    double *risks = arena_alloc(arena, training->count, sizeof *risks, err);
    const float *logits;

    *out = (struct trained){.fit = {.question = *training->question, .share = 1, .power = 1},
                            .losses = losses,
                            .risks = risks};
    if (!losses || !risks || !trainer_begin(&t, training, err) ||
        !inputs_find_fields(fit, training, arena, err) || !word_model_begin(&words, &t) ||
        !vocabulary_choose(&fit->words, &out->term_uses, &words.training, arena, err) ||
        !word_model_tune(&words, &t, &fit->words, out->term_uses) ||
        !(logits = choose(&t, fit, &words, chosen)))
        return false;
    out->folds = t.fold_count;
    for (size_t row = 0; row < t.rows; row++) {
        double p[MAX_OPTIONS];

        distribution_softmax(p, logits + row * t.options, t.options);
        losses[row] = -distribution_logit(p[t.labels[row]]);
        risks[row] = 1 - p[answer_top_option(p, t.options)];
    }
    return finish_views(out, &t, &words, chosen, arena);
}
