#include "decide/shortlist.h"

/* `worth` is in the order in which the model reads the options, and ties go to the earlier. A
 * catch-all is kept as well, since it is right exactly when the quick model's guesses are not. */
static bool keep_best(const struct task *task, struct task_question *q, const double *worth)
{
    const struct fit_match *all = &q->how->match;
    size_t count = all->question.option_count, kept = 0;
    struct question_option *options = arena_alloc(task->arena, count, sizeof *options, task->error);
    size_t *order = arena_alloc(task->arena, count, sizeof *order, task->error);
    bool is_catch_all[MAX_OPTIONS];

    if (!options || !order)
        return false;
    for (size_t i = 0; i < count; i++)
        is_catch_all[i] =
            member_is_catch_all(task->member, q->how->wording, &all->question.options[i]);
    for (size_t i = 0; i < count; i++) {
        size_t better = 0;

        for (size_t k = 0; k < count; k++)
            better += !is_catch_all[k] && (worth[k] > worth[i] || (worth[k] == worth[i] && k < i));
        if (is_catch_all[i] || better < q->resolved->shortlist) {
            options[kept] = all->question.options[i];
            order[kept++] = all->order ? all->order[i] : i;
        }
    }
    q->question.options = options;
    q->question.option_count = kept;
    q->order = order;
    return true;
}

bool shortlist_longest(const struct task *task, struct task_question *q)
{
    const struct question *all = &q->how->match.question;
    double bytes[MAX_OPTIONS];

    for (size_t i = 0; i < all->option_count; i++)
        bytes[i] = (double)(all->options[i].name.length + all->options[i].description.text.length);
    return keep_best(task, q, bytes);
}

bool shortlist_likeliest(const struct task *task, struct task_question *q)
{
    const struct fit_match *all = &q->how->match;
    double logits[MAX_OPTIONS];

    for (size_t i = 0; i < all->question.option_count; i++)
        logits[i] = q->evidence->views[1].logits[all->order ? all->order[i] : i];
    return keep_best(task, q, logits);
}
