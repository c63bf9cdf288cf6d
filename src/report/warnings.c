/* What a reader must know before trusting a question's figures. */
#include "report/report.h"

static bool was_fitted(struct buffer *out, const struct question_figures *figures)
{
    if (figures->fitted_on == 0)
        return false;
    buffer_printf(out,
                  "The calibration was fitted on %zu of these %zu rows, so these figures are "
                  "better than new rows will give.",
                  figures->fitted_on, figures->metrics.count);
    return true;
}

static bool lacks_fit(struct buffer *out, const struct question_figures *figures)
{
    if (!figures->lacks_fit)
        return false;
    buffer_add(out, STR("The calibration was not used: it has no question with this wording and "
                        "these options. Restore them, or calibrate again."));
    return true;
}

static bool was_picked(struct buffer *out, const struct question_figures *figures)
{
    if (figures->picked == 0)
        return false;
    buffer_printf(out,
                  "%zu of these rows were not drawn at random, so these figures are not those of "
                  "your traffic.",
                  figures->picked);
    return true;
}

static bool misses(struct buffer *out, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;

    if (figures->question->type != QUESTION_NOUL)
        return false;

    size_t cases = m->options[NOUL_YES].labelled;
    double limit = figures->max_miss > 0 ? figures->max_miss : figures->max_error;
    if (cases == 0 || metrics_share(m->missed, cases) <= limit)
        return false;
    buffer_printf(out,
                  "No person would see %zu of the %zu rows labelled yes. Calibrating with "
                  "--max-miss limits that.",
                  m->missed, cases);
    return true;
}

static bool trails_guessing(struct buffer *out, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;

    if (m->accuracy > m->majority)
        return false;
    buffer_printf(out,
                  "Always giving the commonest label would be right on %.1f%% of rows. The model "
                  "is right on %.1f%%.",
                  100 * m->majority, 100 * m->accuracy);
    return true;
}

const struct report_warning report_warnings[] = {
    {"fitted_rows", "Judged on rows that it was calibrated on, so the figures are too good",
     was_fitted},
    {"calibration_unused", "The calibration was not used", lacks_fit},
    {"picked_rows", "Judged on rows that were not drawn at random", was_picked},
    {"misses", "It misses many cases of yes", misses},
    {"no_better_than_guessing", "No better than always giving the commonest label",
     trails_guessing},
    {0},
};

bool report_warns(struct buffer *text, const struct report_warning *warning,
                  const struct question_figures *figures)
{
    buffer_clear(text);
    return figures->metrics.count > 0 && warning->describe(text, figures);
}
