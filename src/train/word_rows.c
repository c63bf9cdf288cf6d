#include "train/word_rows.h"

static bool list_topic(struct word_rows *out, const struct token_rows *rows, size_t t,
                       struct error *err)
{
    const struct topic *topic = &rows->dataset->topics[t];
    struct observation *each = arena_alloc(&out->arena, topic->count, sizeof *each, err);
    struct evidence *evidence = arena_alloc(&out->arena, topic->count, sizeof *evidence, err);

    if (!each || !evidence)
        return false;
    out->topics[t].each = each;
    for (const struct sample *s = topic->samples; s < topic->samples + topic->count; s++) {
        const struct example *example = &rows->dataset->examples[s->example];

        if (rows->uses[s->example] != USE_TRAIN)
            continue;
        *evidence = (struct evidence){&topic->question, out->states[s->example].state.json};
        each[out->topics[t].count++] = (struct observation){s->example, s->label, example->mark,
                                                            evidence++, .train_only = true};
    }
    return true;
}

bool word_rows_list(struct word_rows *out, const struct token_rows *rows, struct error *err)
{
    const struct dataset *dataset = rows->dataset;

    out->topics = arena_alloc(&out->arena, dataset->topic_count, sizeof *out->topics, err);
    out->states = arena_alloc(&out->arena, dataset->example_count, sizeof *out->states, err);
    if (!out->topics || !out->states)
        return false;
    out->state_count = dataset->example_count;
    for (size_t e = 0; e < dataset->example_count; e++)
        if (rows->uses[e] == USE_TRAIN &&
            !clean_state(&out->states[e], dataset->examples[e].request.state, rows->format,
                         &out->arena, err))
            return false;
    for (size_t t = 0; t < dataset->topic_count; t++)
        if (!list_topic(out, rows, t, err))
            return false;
    return true;
}

void word_rows_cleanup(struct word_rows *words)
{
    for (size_t e = 0; e < words->state_count; e++)
        cleaned_cleanup(&words->states[e]);
    arena_cleanup(&words->arena);
}
