#include "decide/tokenize.h"

#include "base/numbers.h"
#include "decide/plan.h"
#include "decide/unreadable.h"

enum {
    LONGEST_CUT_STATE = 1 << 18, /* it is all tokenized, to count what is dropped */
    MOST_BYTES_PER_TOKEN = 32,   /* over a whole text; prose has about 4 */
};

/* The limit on text, of which each token counts once. */
static size_t text_limit(const struct task *task)
{
    return task->budget == BUDGET_JEV ? JEV_TOKENS : task->budget;
}

/* A bound from below that needs no tokenizer. */
static size_t least_question_tokens(const struct task *task)
{
    size_t bytes = 0, options = 0;

    for (size_t i = 0; i < task->question_count; i++) {
        const struct question *question = &task->questions[i].question;

        bytes += question->instructions.text.length;
        options += question->option_count;
        for (size_t k = 0; k < question->option_count; k++)
            bytes +=
                question->options[k].name.length + question->options[k].description.text.length;
    }
    return max_size(options / 2, bytes / MOST_BYTES_PER_TOKEN);
}

static bool refuse_state(const struct task *task, size_t limit, struct error *err)
{
    if (!task_is_cut(task))
        return plan_refuse_cost(task->budget, err);
    return fail(err, ERR_TOO_LONG,
                "the state has more than %zu tokens, too many even to cut; send a shorter one, or "
                "raise --max-request-tokens",
                limit);
}

bool tokenize_state(struct task *task, unsigned *reasons, struct error *err)
{
    const struct model *model = task->model;
    CLEANUP(tokens) struct tokens tokens = {0};
    size_t limit = text_limit(task);

    if (least_question_tokens(task) > limit)
        return plan_refuse_cost(task->budget, err);
    if (task_is_cut(task))
        limit = max_size(limit, LONGEST_CUT_STATE);
    /* Blanks and unknown characters make next to no tokens, but take as long to read. */
    if (task->state->text.length / MOST_BYTES_PER_TOKEN > limit)
        return refuse_state(task, limit, err);
    if (!model->family->encode(model, task->state, limit, &tokens, err))
        return false;
    if (tokens.count > limit)
        return refuse_state(task, limit, err);
    task->tokens.count = tokens.count;
    task->tokens.ids = arena_copy(task->arena, tokens.ids, tokens.count, sizeof *tokens.ids, err);
    return task->tokens.ids &&
           unreadable_check_tokens(reasons, model->tokenizer, task->state->text, task->tokens, err);
}
