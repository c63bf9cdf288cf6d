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
                  "The pair %s %s alone: at a coverage of %.1f%% it gets %zu of %zu wrong, against "
                  "%zu.",
                  results[pair->result], pair->names[pair->better],
                  100 * metrics_share(pair->answers, figures->metrics.count), pair->pair_wrong,
                  pair->answers, pair->alone_wrong);
    if (pair->alone[1 - pair->better].count == 0)
        buffer_printf(out, " %s was not asked about every row, so it is not compared.",
                      pair->names[1 - pair->better]);
}
