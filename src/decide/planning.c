#include "decide/planning.h"

#include "base/numbers.h"

#include <stdlib.h>

enum {
    JEV_TOKENS = 1 << 16,        /* hosted Jev's limit on a state and all its questions */
    LONGEST_CUT_STATE = 1 << 18, /* it is all tokenized, to count what is dropped */
    MOST_BYTES_PER_TOKEN = 32,   /* over a whole text; prose has about 4 */
    COMFORTABLE_ROOM = 128,      /* options give way until the state has this much */
    STRETCH = 3, /* of the default budget, for the rounds of a lone question on one window */
};

bool refuse_cost(size_t budget, struct error *err)
{
    if (budget == BUDGET_JEV)
        return fail(
            err, ERR_TOO_LONG,
            "the state and its questions are more than hosted Jev's %d tokens, or cost more "
            "than %d over all windows and rounds",
            JEV_TOKENS, MAX_BUDGET);
    return fail(err, ERR_TOO_LONG,
                "the request costs more than %zu tokens over its questions, windows and rounds; "
                "raise --max-request-tokens (`--max-request-tokens jev` gives hosted Jev's limits)",
                budget);
}

/* The limit on text, of which each token counts once. */
static size_t text_limit(const struct inquiry *q)
{
    return q->budget == BUDGET_JEV ? JEV_TOKENS : q->budget;
}

/* A bound from below that needs no tokenizer. */
static size_t least_question_tokens(const struct inquiry *q)
{
    size_t bytes = 0, options = 0;

    for (size_t i = 0; i < q->contest_count; i++) {
        const struct question *question = q->contests[i].question;

        bytes += question->instructions.text.length;
        options += question->option_count;
        for (size_t k = 0; k < question->option_count; k++)
            bytes +=
                question->options[k].name.length + question->options[k].description.text.length;
    }
    return max_size(options / 2, bytes / MOST_BYTES_PER_TOKEN);
}

static bool refuse_length(const struct inquiry *q, size_t room, struct error *err)
{
    return fail(err, ERR_TOO_LONG,
                "the state is longer than the %zu tokens that %s reads at once, and long_state is "
                "\"refuse\"",
                room, q->member->name);
}

static bool refuse_state(const struct inquiry *q, size_t limit, struct error *err)
{
    if (q->long_state != LONG_STATE_CUT)
        return refuse_cost(q->budget, err);
    return fail(err, ERR_TOO_LONG,
                "the state has more than %zu tokens, too many even to cut; raise "
                "--max-request-tokens",
                limit);
}

bool encode_state(struct inquiry *q, struct error *err)
{
    const struct model *model = q->member->model;
    CLEANUP(tokens) struct tokens tokens = {0};
    size_t limit = text_limit(q);

    if (least_question_tokens(q) > limit)
        return refuse_cost(q->budget, err);
    if (q->long_state == LONG_STATE_CUT)
        limit = max_size(limit, LONGEST_CUT_STATE);
    /* Blanks and unknown characters make next to no tokens, but take as long to read. */
    if (q->state->text.length / MOST_BYTES_PER_TOKEN > limit)
        return refuse_state(q, limit, err);
    if (!model->family->encode(model, q->state, limit, &tokens, err))
        return false;
    if (tokens.count > limit)
        return refuse_state(q, limit, err);
    q->tokens.count = tokens.count;
    q->tokens.ids = arena_copy(q->arena, tokens.ids, tokens.count, sizeof *tokens.ids, err);
    return q->tokens.ids != NULL;
}

/* Whether a room holds the whole state, or at least `enough` of it. */
static bool has_room(const struct inquiry *q, size_t room, size_t enough)
{
    return room >= min_size(max_size(q->tokens.count, 1), enough);
}

static bool give_up(struct inquiry *q, struct contest *c, struct error *err)
{
    error_set(c->only_checks ? q->excuse : err, ERR_TOO_LONG,
              "question \"%.*s\" is too long for %s, which reads %zu tokens at once: shorten its "
              "instructions or its options",
              STR_BRIEF(c->question->id), q->member->name, q->member->model->traits.longest_path);
    *c->view = (struct view){.status = VIEW_FAILED};
    c->bracket.group_count = 0;
    return c->only_checks;
}

bool fit_heats(struct inquiry *q, bool *regrouped, struct error *err)
{
    const struct model *model = q->member->model;
    size_t comfortable =
        max_size(min_size(COMFORTABLE_ROOM, model->traits.longest_path / 4), LEAST_WINDOW);
    const struct contest *changed = NULL;

    if (q->heat_count > 0 && !model->family->room(model, q->queries, q->heat_count, q->arena, err))
        return false;
    for (size_t i = 0; i < q->heat_count; i++) {
        struct contest *c = q->heats[i].contest;
        size_t room = q->queries[i].room;

        if (c == changed || has_room(q, room, comfortable))
            continue;
        if (!bracket_split(&c->bracket)) {
            if (has_room(q, room, LEAST_WINDOW))
                continue;
            if (!give_up(q, c, err))
                return false;
        }
        changed = c;
    }
    *regrouped = changed != NULL;
    return true;
}

static bool lay_out(const struct inquiry *q, struct heat *heat, size_t room, struct error *err)
{
    const struct model *model = q->member->model;
    bool keep_end = model->traits.cut_keeps_array_end && json_is_array(q->state->json);

    if (q->long_state == LONG_STATE_REFUSE && q->tokens.count > room) {
        refuse_length(q, room, err);
        return fail_within(err, "question \"%.*s\"", STR_BRIEF(heat->question.id));
    }
    heat->layout = q->long_state == LONG_STATE_CUT
                       ? layout_cut(model->tokenizer, q->tokens, room, keep_end)
                       : layout_whole(q->tokens.count, room);
    return true;
}

static int by_layout(const void *left, const void *right)
{
    const struct heat *a = *(const struct heat *const *)left;
    const struct heat *b = *(const struct heat *const *)right;
    int order = memcmp(&a->layout, &b->layout, sizeof a->layout);

    return order ? order : (a > b) - (a < b);
}

/* Each contest's later rounds are taken to cost, for each group, as much as its dearest heat. */
static size_t later_cost(const struct inquiry *q)
{
    size_t total = 0, dearest = 0;

    for (size_t i = 0; i < q->heat_count; i++) {
        const struct heat *heat = &q->heats[i];
        const struct layout *l = &heat->layout;

        dearest = max_size(dearest, l->length + (l->count - 1) * l->overlap +
                                        l->count * q->queries[i].overhead + q->queries[i].setup);
        if (i + 1 == q->heat_count || heat[1].contest != heat->contest) {
            total += dearest * bracket_later_groups(&heat->contest->bracket);
            dearest = 0;
        }
    }
    return total;
}

/* Counts tokens as they are planned. Only the first round can be refused. */
static bool spend(struct inquiry *q, size_t tokens, struct error *err)
{
    q->input_tokens += tokens;
    if (q->round > 0)
        return true;
    q->cost += tokens;
    return q->cost <= min_size(q->budget, MAX_BUDGET) || refuse_cost(q->budget, err);
}

/* One plan for each window of queries that have the same layout. */
static bool plan_windows(struct inquiry *q, const struct layout *layout,
                         const struct query *const *queries, size_t count, struct error *err)
{
    const struct model *model = q->member->model;

    for (size_t w = 0; w < layout->count; w++) {
        struct plan *plan = &q->plans[q->plan_count++];
        struct window window = layout_window(layout, model->tokenizer, q->tokens, w);
        size_t tokens = 0;

        *plan = (struct plan){.queries = queries, .query_count = count};
        if (!model->family->plan(model, window, plan, q->arena, err))
            return false;
        for (size_t i = 0; i < plan->sequence_count; i++)
            tokens += plan->sequences[i].is_setup ? 0 : plan->sequences[i].length;
        if (!spend(q, tokens, err))
            return false;
    }
    return true;
}

static bool same_layout(const struct heat *a, const struct heat *b)
{
    return memcmp(&a->layout, &b->layout, sizeof a->layout) == 0;
}

static bool plan_sorted(struct inquiry *q, const struct heat *const *sorted, struct error *err)
{
    const struct query **queries = arena_alloc(q->arena, q->heat_count, sizeof *queries, err);
    size_t plans = 0;

    for (size_t i = 0; i < q->heat_count; i++)
        if (i == 0 || !same_layout(sorted[i - 1], sorted[i]))
            plans += sorted[i]->layout.count;
    q->plans = arena_alloc(q->arena, plans, sizeof *q->plans, err);
    if (!queries || !q->plans)
        return false;
    for (size_t first = 0, end = 0; first < q->heat_count; first = end) {
        for (; end < q->heat_count && same_layout(sorted[first], sorted[end]); end++)
            queries[end] = &q->queries[sorted[end] - q->heats];
        if (!plan_windows(q, &sorted[first]->layout, queries + first, end - first, err))
            return false;
    }
    return true;
}

bool plan_heats(struct inquiry *q, struct error *err)
{
    const struct heat **sorted = arena_alloc(q->arena, q->heat_count, sizeof *sorted, err);
    size_t setup = 0, overhead = 0, windows = 0;

    if (!sorted)
        return false;
    for (size_t i = 0; i < q->heat_count; i++) {
        if (!lay_out(q, &q->heats[i], q->queries[i].room, err))
            return false;
        sorted[i] = &q->heats[i];
        setup += q->queries[i].setup;
        overhead += q->queries[i].overhead;
        windows += q->heats[i].layout.count;
    }
    if (q->round == 0) {
        size_t read = q->long_state == LONG_STATE_CUT ? 0 : q->tokens.count;

        if (q->budget == BUDGET_JEV && read + setup + overhead > JEV_TOKENS)
            return refuse_cost(q->budget, err);
        /* Jev takes such a request, and its sender has nothing to trim. */
        if (q->may_stretch && q->heat_count > 1 && windows == q->heat_count)
            q->budget *= STRETCH;
        q->cost = later_cost(q);
    }
    qsort(sorted, q->heat_count, sizeof *sorted, by_layout);
    return spend(q, setup, err) && plan_sorted(q, sorted, err);
}
