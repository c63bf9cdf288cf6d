#include "learn/evaluation.h"

enum row_outcome { ROW_UNANSWERED, ROW_RIGHT, ROW_WRONG };

static bool is_right(const struct prediction *prediction, const struct question *question)
{
    return answer_top_option(prediction->p, question->option_count) == prediction->label;
}

/* McNemar's exact test, at 2.5% on each side, since the leader was picked on these same rows. */
static bool compare(struct question_figures *own, const struct question_figures *leader,
                    size_t example_count, struct error *err)
{
    CLEANUP(mem) enum row_outcome *leaders = mem_alloc(example_count, sizeof *leaders, err);
    struct leader_comparison *behind = &own->behind;

    if (!leaders)
        return false;
    for (size_t i = 0; i < leader->metrics.count; i++) {
        const struct prediction *prediction = leader->metrics.ranking[i].prediction;

        leaders[prediction->example] = is_right(prediction, own->question) ? ROW_RIGHT : ROW_WRONG;
    }
    for (size_t i = 0; i < own->metrics.count; i++) {
        const struct prediction *prediction = own->metrics.ranking[i].prediction;

        if (is_right(prediction, own->question))
            behind->only_own += leaders[prediction->example] == ROW_WRONG;
        else
            behind->only_leader += leaders[prediction->example] == ROW_RIGHT;
    }
    behind->is_clear =
        behind->only_leader > behind->only_own &&
        binomial_is_below(behind->only_own, behind->only_own + behind->only_leader, 0.5, 0.975);
    return true;
}

bool evaluations_compare(struct evaluation *all, size_t count, const struct dataset *dataset,
                         struct error *err)
{
    for (size_t t = 0; t < dataset->topic_count; t++) {
        const struct evaluation *leader = NULL;

        for (const struct evaluation *e = all; e < all + count; e++)
            if (e->questions[t].metrics.count > 0 &&
                (!leader ||
                 e->questions[t].metrics.accuracy > leader->questions[t].metrics.accuracy))
                leader = e;
        for (struct evaluation *e = all; leader && e < all + count; e++) {
            if (e == leader || e->questions[t].metrics.count == 0)
                continue;
            e->questions[t].behind.leader = leader->model;
            if (!compare(&e->questions[t], &leader->questions[t], dataset->example_count, err))
                return false;
        }
    }
    return true;
}
