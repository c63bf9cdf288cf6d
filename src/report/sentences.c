#include "report/report.h"

void report_describe_pair(struct buffer *out, const struct question_figures *figures)
{
    static const char *const results[] = {[PAIR_BETTER] = "beats",
                                          [PAIR_SAME] = "does not clearly beat",
                                          [PAIR_WORSE] = "is worse than"};
    const struct pair_comparison *pair = &figures->pair;

    if (pair->result == PAIR_UNCHECKED) {
        buffer_printf(out, "Only one model of the pair answered this question.");
        return;
    }
    buffer_printf(out,
                  "The pair %s %s alone: when each answers %.1f%% of rows, the pair gets %zu of "
                  "%zu wrong, against "
                  "%zu.",
                  results[pair->result], pair->names[pair->better],
                  100 * metrics_share(pair->answers, figures->metrics.count), pair->pair_wrong,
                  pair->answers, pair->alone_wrong);
    if (pair->alone[1 - pair->better].count == 0)
        buffer_printf(out, " %s was not asked about every row, so it is not compared.",
                      pair->names[1 - pair->better]);
}

void report_describe_lead(struct buffer *out, const struct question_figures *figures)
{
    const struct leader_comparison *behind = &figures->behind;

    buffer_printf(out,
                  "%s %s%s: it is right on %zu row%s where that is wrong, and wrong on %zu where "
                  "that is right.",
                  behind->is_clear ? "Clearly less accurate than" : "Too close to", behind->leader,
                  behind->is_clear ? "" : " to call", behind->only_own,
                  behind->only_own == 1 ? "" : "s", behind->only_leader);
}

void report_describe_thresholds(struct buffer *out, const struct question_figures *figures)
{
    struct thresholds t = figures->thresholds;

    if (t.min_confidence.set)
        buffer_printf(out, "An answer needs a confidence of %g, on a scale from 0 to 1.",
                      t.min_confidence.value);
    else if (t.yes_above.set && t.no_below.set)
        buffer_printf(
            out, "The chance of yes must be at least %g%% for a yes, and at most %g%% for a no.",
            100 * t.yes_above.value, 100 * t.no_below.value);
    else if (t.yes_above.set)
        buffer_printf(out,
                      "The chance of yes must be at least %g%% for a yes. None applied to a no.",
                      100 * t.yes_above.value);
    else if (t.no_below.set)
        buffer_printf(out,
                      "The chance of yes must be at most %g%% for a no. None applied to a yes.",
                      100 * t.no_below.value);
    else
        buffer_add(out, STR("None applies to this question."));
}
