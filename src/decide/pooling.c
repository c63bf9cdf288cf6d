#include "decide/pooling.h"

#include "calibration/distribution.h"

#include <math.h>

/* Runs a fit, which has its own order of options, on `count` views from `first` on. */
static void apply_fit(struct pooled *out, const struct fit_match *match,
                      const struct evidence *evidence, size_t first, size_t count)
{
    size_t options = match->question.option_count;
    struct evidence stored = {.question = &match->question, .state = evidence->state};
    float logits[MAX_VIEWS][MAX_OPTIONS];
    double pooled[MAX_OPTIONS], views[MAX_VIEWS][MAX_OPTIONS];
    struct calibrated result = {pooled, {views[0], views[1]}};

    for (size_t v = 0; v < count; v++) {
        const struct view *view = &evidence->views[first + v];

        stored.views[v] = *view;
        stored.views[v].logits = logits[v];
        for (size_t i = 0; view->status == VIEW_PRESENT && i < options; i++)
            logits[v][i] = view->logits[match->order ? match->order[i] : i];
    }
    fit_apply(match->fit, &stored, &result);
    for (size_t i = 0; i < options; i++) {
        size_t option = match->order ? match->order[i] : i;

        out->p[option] = pooled[i];
        for (size_t v = 0; v < count; v++)
            if (stored.views[v].status == VIEW_PRESENT)
                out->views[first + v][option] = views[v][i];
    }
    out->reasons |= result.reasons;
    out->thresholds = thresholds_strictest(out->thresholds, match->thresholds);
}

static void pool_views(struct pooled *out, const struct profile *profile, size_t options)
{
    double floored[MAX_VIEWS][MAX_OPTIONS];

    for (size_t v = 0; v < MAX_VIEWS; v++)
        for (size_t i = 0; i < options; i++)
            floored[v][i] = fmax(out->views[v][i], profile->members[v]->least_probability);
    distribution_pool(out->p, floored[0], floored[1], profile->weight, options);
}

/* Each view has a fit of its own, or none. */
static void pool_separate_views(struct pooled *out, const struct resolved_question *q,
                                const struct evidence *evidence)
{
    size_t options = q->question->option_count, present = 0;

    for (size_t i = 0; i < options; i++)
        out->p[i] = 1 / (double)options;
    for (size_t v = 0; v < MAX_VIEWS; v++) {
        if (evidence->views[v].status != VIEW_PRESENT)
            continue;
        present++;
        if (q->views[v].match.fit) {
            apply_fit(out, &q->views[v].match, evidence, v, 1);
        } else {
            distribution_softmax(out->views[v], evidence->views[v].logits, options);
            memcpy(out->p, out->views[v], options * sizeof *out->p);
        }
    }
    if (present == MAX_VIEWS)
        pool_views(out, q->profile, options);
}

void pooling_run(struct pooled *out, const struct resolved_question *q,
                 const struct evidence *evidence)
{
    *out = (struct pooled){.thresholds = q->thresholds};
    if (q->joint)
        apply_fit(out, &q->views[0].match, evidence, 0, MAX_VIEWS);
    else
        pool_separate_views(out, q, evidence);

    /* A fit counts only if its model has answered, which a cascade or a failure can prevent. */
    for (size_t v = 0; v < MAX_VIEWS; v++)
        if (evidence->views[v].status == VIEW_PRESENT) {
            const struct fit *fit = q->views[v].match.fit;

            out->reasons |= evidence->views[v].reasons & ~(fit ? fit_waived_reasons(fit) : 0);
            out->calibration = out->calibration ? out->calibration : q->views[v].calibration;
        }
}
