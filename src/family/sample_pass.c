#include "family/sample_pass.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "family/model_run.h"

#include <stdlib.h>

#define TEXT(literal)                \
    {                                \
        literal, sizeof(literal) - 1 \
    }

static const struct question_option options[] = {
    {TEXT("billing")},
    {TEXT("technical")},
    {TEXT("sales: prices, plans and quotes")},
    {TEXT("shipping: late or lost parcels")},
    {TEXT("legal")},
    {TEXT("other: anything else")},
    {TEXT("3")},
    {TEXT("yes")},
};

/* A longer pass gets more options. */
enum { TOKENS_AN_OPTION = 25 };

/* Many kinds of word, so that no topic counts as usual. */
static const struct str ticket = TEXT(
    "Hello! Our export has failed twice since Tuesday (error 504), and invoice #20931 for $148.50 "
    "is wrong too. Could somebody look at it before Friday? I loved the hotel, though the soup was "
    "cold and my daughter hated the noisy room. Fix parser: check length in src/read.c, add tests. "
    "Scientists say the river may flood again next spring; the council voted to build a wall. "
    "That is a stupid idea, honestly, and you know it. Gracias por su ayuda, merci beaucoup. "
    "When does the new card arrive, and how do I change my password? Thanks, great work :) ");

/* The ticket's tokens, over and over. */
static const int32_t *fill_state(const struct model *model, size_t count, struct arena *arena,
                                 struct error *err)
{
    CLEANUP(tokens) struct tokens tokens = {0};
    int32_t *ids = arena_alloc(arena, count, sizeof *ids, err);

    if (!ids || !tokenizer_encode(model->tokenizer, ticket, SIZE_MAX, &tokens, err))
        return NULL;
    for (size_t i = 0; i < count && tokens.count > 0; i++)
        ids[i] = tokens.ids[i % tokens.count];
    return ids;
}

bool sample_pass_plan(struct sample_pass *out, const struct model *model, size_t tokens,
                      struct arena *arena, struct error *err)
{
    size_t option_count = min_size(tokens, model->traits.longest_path) / TOKENS_AN_OPTION;
    struct question question = {
        .type = QUESTION_CHOICE,
        .instructions = {.text = TEXT("Which desk?")},
        .options = options,
        .option_count = max_size(
            2, min_size(option_count, min_size(COUNT_OF(options), model->traits.max_options))),
    };
    /* Always the first wording: int8 weights are balanced on this pass, and must not move when the
     * default does. */
    struct query query = {
        .question = &question, .readout = model->traits.default_readout, .wording = 0};
    struct plan plan = {.queries = (const struct query *[]){&query}, .query_count = 1};

    if (!model->family->room(model, &query, 1, arena, err))
        return false;
    if (query.room == 0 || query.overhead >= model->limits.tokens)
        return fail(err, ERR_MODEL, "the model has no room for a short question");

    size_t total = min_size(max_size(tokens, query.overhead + 1), model->limits.tokens);
    struct window window = {.count = min_size(total - query.overhead, query.room)};

    window.ids = fill_state(model, window.count, arena, err);
    if (!window.ids || !model->family->plan(model, window, &plan, arena, err))
        return false;
    *out = (struct sample_pass){
        model, arena_alloc(arena, plan.sequence_count, sizeof *out->sequences, err)};
    for (size_t i = 0; out->sequences && i < plan.sequence_count; i++)
        if (!plan.sequences[i].is_setup) { /* a daemon does that once for each question */
            out->sequences[out->sequence_count++] = &plan.sequences[i];
            out->tokens += plan.sequences[i].length;
        }
    return out->sequences;
}

bool sample_pass_digest(const struct sample_pass *sample, struct digest *out, struct error *err)
{
    struct sha256 hash = sha256_begin();

    for (size_t i = 0; i < sample->sequence_count; i++) {
        const struct sequence *s = sample->sequences[i];

        sha256_add_field(&hash,
                         (struct str){(const char *)s->tokens, s->length * sizeof *s->tokens});
    }
    return sha256_end(&hash, out, err);
}

static int by_value(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

double sample_pass_seconds(const struct sample_pass *sample, size_t runs)
{
    double seconds[SAMPLE_PASS_MAX_RUNS];

    for (size_t i = 0; i < runs; i++) {
        double start = clock_seconds();

        model_run(sample->model, sample->sequences, sample->sequence_count);
        seconds[i] = clock_seconds() - start;
    }
    qsort(seconds, runs, sizeof *seconds, by_value);
    return seconds[runs / 2];
}
