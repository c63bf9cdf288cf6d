#include "train/split.h"

#include "base/numbers.h"
#include "calibration/calibration.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_STATES = 60, FEWEST_ASIDE = 15, MOST_STOPPING = 300, MOST_JUDGING = 1000 };

/* The marks of the states that were drawn at random, ascending and each once. */
static size_t list_random(uint64_t *marks, const struct dataset *dataset)
{
    size_t count = 0, distinct = 0;

    for (size_t e = 0; e < dataset->example_count; e++)
        if (!dataset->examples[e].train_only)
            marks[count++] = dataset->examples[e].mark;
    qsort(marks, count, sizeof *marks, calibration_compare_marks);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || marks[i] != marks[distinct - 1])
            marks[distinct++] = marks[i];
    return distinct;
}

enum row_use *split_rows(const struct dataset *dataset, double holdout, struct arena *arena,
                         struct error *err)
{
    CLEANUP(mem) uint64_t *marks = mem_alloc(dataset->example_count, sizeof *marks, err);
    enum row_use *uses = arena_alloc(arena, dataset->example_count, sizeof *uses, err);

    if (!marks || !uses)
        return NULL;

    size_t count = list_random(marks, dataset);
    size_t judging =
        holdout > 0 ? (size_t)lround(holdout * (double)count) : min_size(count / 5, MOST_JUDGING);
    size_t stopping = max_size(FEWEST_ASIDE, min_size(count / 10, MOST_STOPPING));

    if (count < FEWEST_STATES)
        return fail(
            err, ERR_INPUT,
            "%s has %zu different rows that were drawn at random, and tuning takes at least "
            "%d; `umpire calibrate` needs fewer",
            dataset->name, count, FEWEST_STATES);
    judging = max_size(judging, FEWEST_ASIDE);
    for (size_t e = 0; e < dataset->example_count; e++) {
        const struct example *example = &dataset->examples[e];
        const uint64_t *aside = bsearch(&example->mark, marks, judging + stopping, sizeof *marks,
                                        calibration_compare_marks);

        if (aside && example->train_only)
            uses[e] = USE_NONE;
        else if (aside)
            uses[e] = aside < marks + judging ? USE_JUDGE : USE_STOP;
    }
    return uses;
}

/* `fitted` says which of the rows that do not judge are taken. They ask only the topics, since a
 * tuned model refuses a question that had no label. */
static bool take_rows(struct dataset *out, const struct dataset *dataset, const enum row_use *uses,
                      const bool *fitted, struct arena *arena, struct error *err)
{
    CLEANUP(mem) size_t *places = mem_alloc(dataset->example_count, sizeof *places, err);
    struct question *asked = arena_alloc(arena, dataset->topic_count, sizeof *asked, err);

    *out = (struct dataset){
        .name = dataset->name,
        .examples = arena_alloc(arena, dataset->example_count, sizeof *out->examples, err),
        .topics = arena_alloc(arena, dataset->topic_count, sizeof *out->topics, err),
        .topic_count = dataset->topic_count};
    if (!places || !asked || !out->examples || !out->topics)
        return false;
    for (size_t e = 0; e < dataset->example_count; e++) {
        places[e] = fitted[e] || uses[e] == USE_JUDGE ? out->example_count++ : SIZE_MAX;
        if (places[e] != SIZE_MAX) {
            struct example *example = &out->examples[places[e]];

            *example = dataset->examples[e];
            example->request.questions = asked;
            example->request.question_count = dataset->topic_count;
            example->train_only = fitted[e];
        }
    }
    for (size_t t = 0; t < dataset->topic_count; t++) {
        const struct topic *from = &dataset->topics[t];
        struct topic *to = &out->topics[t];

        asked[t] = from->question;
        *to = (struct topic){from->question,
                             arena_alloc(arena, from->count, sizeof *to->samples, err)};
        if (!to->samples)
            return false;
        for (const struct sample *s = from->samples; s < from->samples + from->count; s++)
            if (places[s->example] != SIZE_MAX)
                to->samples[to->count++] = (struct sample){places[s->example], t, s->label};
    }
    return true;
}

bool split_for_base(struct dataset *out, const struct dataset *dataset, const enum row_use *uses,
                    struct arena *arena, struct error *err)
{
    CLEANUP(mem) bool *fitted = mem_alloc(dataset->example_count, sizeof *fitted, err);

    for (size_t e = 0; fitted && e < dataset->example_count; e++)
        fitted[e] = uses[e] == USE_TRAIN || uses[e] == USE_STOP;
    return fitted && take_rows(out, dataset, uses, fitted, arena, err);
}

/* A calibration never vouches for an option that is scarce in its rows. Where that is only the
 * chance of a small sample, training rows make up the number. */
static void make_up_scarce(bool *fitted, const struct topic *topic, const enum row_use *uses)
{
    size_t counts[USE_NONE + 1][MAX_OPTIONS] = {0}, totals[USE_NONE + 1] = {0};
    const struct sample *end = topic->samples + topic->count;

    for (const struct sample *s = topic->samples; s < end; s++) {
        counts[uses[s->example]][s->label]++;
        totals[uses[s->example]]++;
    }
    for (const struct sample *s = topic->samples; totals[USE_TRAIN] > 0 && s < end; s++) {
        if (uses[s->example] != USE_TRAIN)
            continue;

        size_t fair = divide_up(counts[USE_TRAIN][s->label] * totals[USE_STOP], totals[USE_TRAIN]);
        size_t enough = divide_up(totals[USE_STOP], 3 * topic->question.option_count);

        if (counts[USE_STOP][s->label] < min_size(fair, enough)) {
            counts[USE_STOP][s->label]++;
            fitted[s->example] = true;
        }
    }
}

bool split_for_tuned(struct dataset *out, const struct dataset *dataset, const enum row_use *uses,
                     struct arena *arena, struct error *err)
{
    CLEANUP(mem) bool *fitted = mem_alloc(dataset->example_count, sizeof *fitted, err);

    if (!fitted)
        return false;
    for (size_t e = 0; e < dataset->example_count; e++)
        fitted[e] = uses[e] == USE_STOP;
    for (size_t t = 0; t < dataset->topic_count; t++)
        if (dataset->topics[t].question.type != QUESTION_NOUL)
            make_up_scarce(fitted, &dataset->topics[t], uses);
    return take_rows(out, dataset, uses, fitted, arena, err);
}
