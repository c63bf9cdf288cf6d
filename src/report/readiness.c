/* Whether a model's confident answers to a question can be acted on. */
#include "report/report.h"

#include <math.h>

/* That of `calibrate`'s own test, so that the same counts pass both. */
static const double PROOF_CONFIDENCE = 0.95;

/* Beyond this share of the rows, those that flatter a model could decide the outcome. */
static const double MOST_UNFAIR_ROWS = 0.1;

const char *const readiness_names[] = {
    [READY] = "ready", [NOT_PROVEN] = "not_proven", [NOT_READY] = "not_ready"};
const char *const readiness_titles[] = {
    [READY] = "Ready", [NOT_PROVEN] = "Not proven", [NOT_READY] = "Not ready"};

static size_t commonest_reason(const struct metrics *m)
{
    size_t commonest = 0;

    for (size_t reason = 0; reason < REASON_COUNT; reason++)
        if (m->reasons[reason] >= m->reasons[commonest])
            commonest = reason;
    return commonest;
}

/* A model that always gives the commonest label can have few mistakes, and be of no use. */
static bool overlooks_rare_labels(struct buffer *why, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;
    size_t options = figures->question->option_count, commonest = 0, rare, overlooked = 0;

    for (size_t k = 0; k < options; k++)
        if (m->options[k].labelled > m->options[commonest].labelled)
            commonest = k;
    for (size_t i = 0; i < m->count; i++) {
        const struct prediction *prediction = m->ranking[i].prediction;

        overlooked += prediction->reasons == 0 && prediction_is_wrong(prediction, options) &&
                      answer_top_option(prediction->p, options) == commonest;
    }
    rare = m->count - m->options[commonest].labelled;
    if (2 * overlooked <= rare)
        return false;
    if (figures->question->type == QUESTION_NOUL)
        buffer_printf(why, "Of the %zu rows labelled %s, it confidently gives the opposite on %zu.",
                      rare, commonest == NOUL_NO ? "yes" : "no", overlooked);
    else
        buffer_printf(why,
                      "It confidently gives the commonest label to %zu of the %zu rows that have "
                      "another.",
                      overlooked, rare);
    return true;
}

/* Finishes a sentence that has told of `failures` in `trials`, and says what they prove. */
static enum readiness hold_to_limit(struct buffer *why, size_t failures, size_t trials, size_t rows,
                                    double limit)
{
    double rate = metrics_share(failures, trials);

    if (rate > limit) {
        bool is_clear = binomial_interval(failures, trials).low > limit;

        buffer_printf(why, ": over the limit of %g%%%s.", 100 * limit,
                      is_clear ? "" : ", though on so few rows that may be chance");
        return is_clear ? NOT_READY : NOT_PROVEN;
    }
    if (binomial_is_below(failures, trials, limit, PROOF_CONFIDENCE)) {
        buffer_printf(why, ": safely under the limit of %g%%.", 100 * limit);
        return READY;
    }

    size_t needed = binomial_trials_needed(rate, limit, PROOF_CONFIDENCE);
    buffer_printf(why, ": within the limit of %g%%, but that may be luck.", 100 * limit);
    if (needed > trials)
        buffer_printf(why, " At this rate, about %.0f labelled rows would show it.",
                      10 * ceil((double)needed / metrics_share(trials, rows) / 10));
    return NOT_PROVEN;
}

static enum readiness hold_to_limits(struct buffer *why, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;

    buffer_printf(why, "It answers %.0f%% on its own, and gets %zu of those %zu wrong",
                  100 * metrics_share(m->confident, m->count), m->confident_wrong, m->confident);
    if (m->within > 0)
        buffer_printf(why, " by more than %zu level%s", m->within, m->within == 1 ? "" : "s");

    enum readiness errors =
        hold_to_limit(why, m->confident_wrong, m->confident, m->count, figures->max_error);
    if (figures->max_miss == 0 || m->options[NOUL_YES].labelled == 0)
        return errors;

    size_t cases = m->options[NOUL_YES].labelled;
    buffer_printf(why, " It misses %zu of the %zu rows labelled yes", m->missed, cases);

    enum readiness misses = hold_to_limit(why, m->missed, cases, m->count, figures->max_miss);
    return misses > errors ? misses : errors;
}

/* Why good figures on these rows would prove nothing, or NULL. */
static const char *find_unfairness(const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;

    if (metrics_share(figures->fitted_on, m->count) > MOST_UNFAIR_ROWS)
        return "The calibration has seen these rows. Run `umpire eval` on rows that it has not.";
    if (metrics_share(figures->picked, m->count) > MOST_UNFAIR_ROWS)
        return "These rows were not drawn at random. Run `umpire eval` on a random sample.";
    if (m->majority == 1)
        return "All these rows have the same label. Add rows that have the others.";
    return NULL;
}

enum readiness report_judge(struct buffer *why, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;

    buffer_clear(why);
    if (m->count == 0) {
        buffer_add(why, figures->refusal ? STR("It cannot answer this question.")
                                         : STR("It answered no row that has this label."));
        return NOT_READY;
    }
    if (m->confident == 0) {
        buffer_printf(why, "Every answer goes to a person, most often because %s.",
                      report_reasons[commonest_reason(m)]);
        return NOT_READY;
    }
    if (overlooks_rare_labels(why, figures))
        return NOT_READY;

    enum readiness readiness = hold_to_limits(why, figures);
    const char *unfairness = find_unfairness(figures);
    if (readiness == NOT_READY || !unfairness)
        return readiness;
    buffer_clear(why);
    buffer_add(why, str_of(unfairness));
    return NOT_PROVEN;
}
