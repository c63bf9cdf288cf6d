#include "learn/long_states.h"

#include "base/numbers.h"
#include "calibration/alike.h"
#include "learn/train.h"

#include <math.h>
#include <stdlib.h>

enum { TRIAL_ROWS = 80, SHORT_ROWS_IN_TRIAL = 160, RULES = 2 };

/* In standard errors of the log loss. */
static const double CLEAR_GAIN = 2;

struct long_example {
    size_t example, dropped;
    uint64_t mark;
};

struct reading_trial {
    struct evidence_source *source;
    const struct dataset *dataset;
    size_t threads;
    struct evidence_table start, whole[RULES];
    enum combine *rules[RULES]; /* [topics]: the question's own, and the other one to try */
    bool *is_long;              /* [examples] */
    struct error *err;
};

static bool has_reason(const struct evidence *evidence, enum reason reason)
{
    return evidence &&
           (evidence->views[0].reasons | evidence->views[1].reasons) & REASON_BIT(reason);
}

static size_t count_with_reason(const struct evidence_table *table, size_t t, enum reason reason)
{
    size_t count = 0;

    for (size_t s = 0; s < table->source->run.dataset->topics[t].count; s++)
        count += has_reason(evidence_table_at(table, t, s), reason);
    return count;
}

static int shortest_first(const void *a, const void *b)
{
    const struct long_example *x = a, *y = b;

    if (x->dropped != y->dropped)
        return x->dropped < y->dropped ? -1 : 1;
    return (x->mark > y->mark) - (x->mark < y->mark);
}

/* An even spread of lengths, without the longest quarter, which would take most of the time. */
static bool *choose_sample(const struct reading_trial *trial)
{
    const struct dataset *dataset = trial->dataset;
    CLEANUP(mem)
    struct long_example *each = mem_alloc(dataset->example_count, sizeof *each, trial->err);
    bool *chosen =
        arena_alloc(&trial->source->arena, dataset->example_count, sizeof *chosen, trial->err);
    size_t count = 0;

    if (!each || !chosen)
        return NULL;
    for (size_t t = 0; t < dataset->topic_count; t++)
        for (size_t s = 0; s < dataset->topics[t].count; s++) {
            struct observation row = evidence_table_row(&trial->start, t, s);

            if (has_reason(row.evidence, REASON_TRUNCATED))
                each[row.example] =
                    (struct long_example){row.example,
                                          max_size(row.evidence->views[0].tokens_dropped,
                                                   row.evidence->views[1].tokens_dropped),
                                          row.mark};
        }
    for (size_t e = 0; e < dataset->example_count; e++)
        if (trial->is_long[e])
            each[count++] = each[e];
    qsort(each, count, sizeof *each, shortest_first);
    count = max_size(min_size(count, TRIAL_ROWS), count - count / 4);
    for (size_t i = 0; i < TRIAL_ROWS; i++)
        chosen[each[i * count / TRIAL_ROWS].example] = true;
    return chosen;
}

/* The topic's rows in the sample and some short ones, as `table` has those of the sample. */
static size_t list_trial_rows(struct observation *rows, const struct reading_trial *trial, size_t t,
                              const struct evidence_table *table)
{
    size_t count = 0, kept = 0;

    for (size_t s = 0; s < trial->dataset->topics[t].count; s++) {
        struct observation row = evidence_table_row(&trial->start, t, s);

        if (evidence_table_at(&trial->whole[0], t, s) && evidence_table_at(&trial->whole[1], t, s))
            rows[count++] = evidence_table_row(table, t, s);
        else if (row.evidence && !trial->is_long[row.example])
            rows[count++] = row;
    }
    count = observations_sort(rows, count);
    for (size_t i = 0, short_rows = 0; i < count; i++)
        if (trial->is_long[rows[i].example] || short_rows++ < SHORT_ROWS_IN_TRIAL)
            rows[kept++] = rows[i];
    return kept;
}

/* The cross-validated log loss of each row in the sample. */
struct trial_losses {
    double *each;
    size_t count;
};

static bool try_reading(struct trial_losses *out, const struct reading_trial *trial, size_t t,
                        const struct evidence_table *table)
{
    const struct topic *topic = &trial->dataset->topics[t];
    const struct type_models *models = &trial->source->models[topic->question.type];
    CLEANUP(arena) struct arena arena = {0};
    struct observation *rows = arena_alloc(&arena, topic->count, sizeof *rows, trial->err);
    struct trained trained;

    if (!rows)
        return false;

    struct training training = {
        &topic->question, rows,          list_trial_rows(rows, trial, t, table),
        models->each,     models->count, 1 / (double)models->count,
        trial->threads};
    *out = (struct trial_losses){
        arena_alloc(&trial->source->arena, training.count, sizeof *out->each, trial->err)};
    if (!out->each || training.count < FEWEST_ROWS)
        return out->each;
    if (!train(&trained, &training, &arena, trial->err))
        return false;
    for (size_t i = 0; i < training.count; i++)
        if (trial->is_long[rows[i].example])
            out->each[out->count++] = trained.losses[i];
    return true;
}

static bool clearly_beats(const struct trial_losses *a, const struct trial_losses *b)
{
    double gain = 0, squares = 0;

    for (size_t i = 0; i < a->count; i++) {
        gain += b->each[i] - a->each[i];
        squares += pow(b->each[i] - a->each[i], 2);
    }
    return a->count >= FEWEST_ROWS &&
           gain > CLEAR_GAIN * sqrt(fmax(0, squares - gain * gain / (double)a->count));
}

/* A noul asks whether something is anywhere in a text, so there the doubt goes to reading all. */
static bool choose_reading(struct long_states *out, const struct reading_trial *trial, size_t t)
{
    struct trial_losses start, whole[RULES];

    if (!try_reading(&start, trial, t, &trial->start) ||
        !try_reading(&whole[0], trial, t, &trial->whole[0]) ||
        !try_reading(&whole[1], trial, t, &trial->whole[1]))
        return false;

    size_t rule = clearly_beats(&whole[1], &whole[0]);
    bool all_helps = trial->dataset->topics[t].question.type == QUESTION_NOUL
                         ? !clearly_beats(&start, &whole[rule])
                         : start.count < FEWEST_ROWS || clearly_beats(&whole[rule], &start);
    *out = all_helps ? (struct long_states){READING_ALL, trial->rules[rule][t]}
                     : (struct long_states){READING_START};
    return true;
}

/* A question that says how its windows combine is taken at its word. */
static bool is_open(const struct reading_trial *trial, const struct topic_rows *topics, size_t t)
{
    return topics[t].long_rows >= FEWEST_LONG_ROWS &&
           trial->dataset->topics[t].question.combine == COMBINE_DEFAULT;
}

static bool choose_readings(struct topic_rows *topics, struct reading_trial *trial)
{
    size_t count = trial->dataset->topic_count;
    bool any_open = false;

    for (size_t t = 0; t < count; t++) {
        bool usually_any = question_combine(&trial->dataset->topics[t].question) == COMBINE_ANY;

        any_open |= is_open(trial, topics, t);
        if (is_open(trial, topics, t))
            trial->rules[1][t] = usually_any ? COMBINE_MEAN : COMBINE_ANY;
    }
    if (!any_open)
        return true;

    const bool *sample = choose_sample(trial);
    for (size_t rule = 0; rule < RULES; rule++)
        if (!sample ||
            !evidence_table_gather(&trial->whole[rule], trial->source,
                                   (struct evidence_query){sample, LONG_STATE_WINDOWS,
                                                           trial->rules[rule], .is_trial = true},
                                   trial->err))
            return false;
    for (size_t t = 0; t < count; t++)
        if (is_open(trial, topics, t) && !choose_reading(&topics[t].long_states, trial, t))
            return false;
    return true;
}

/* Takes each row from `start`, unless that cut it and there is a `whole`. */
static bool list_rows(struct topic_rows *out, struct evidence_source *source, size_t t,
                      const struct evidence_table *start, const struct evidence_table *whole,
                      struct error *err)
{
    size_t samples = source->run.dataset->topics[t].count;

    out->rows = arena_alloc(&source->arena, samples, sizeof *out->rows, err);
    for (size_t s = 0; out->rows && s < samples; s++) {
        struct observation row = evidence_table_row(start, t, s);

        if (whole && has_reason(row.evidence, REASON_TRUNCATED))
            row = evidence_table_row(whole, t, s);
        if (row.evidence)
            out->rows[out->count++] = row;
    }
    return out->rows;
}

/* Marks the examples that were cut for a topic that is to read all, and says if there are any. */
static bool mark_long(const struct reading_trial *trial, const struct topic_rows *topics)
{
    bool any = false;

    memset(trial->is_long, 0, trial->dataset->example_count * sizeof *trial->is_long);
    for (size_t t = 0; t < trial->dataset->topic_count; t++)
        for (size_t s = 0; s < trial->dataset->topics[t].count; s++)
            if (topics[t].long_states.reading != READING_START &&
                has_reason(evidence_table_at(&trial->start, t, s), REASON_TRUNCATED))
                any = trial->is_long[trial->dataset->topics[t].samples[s].example] = true;
    return any;
}

static bool gather_by_trial(struct topic_rows *topics, struct reading_trial *trial)
{
    struct evidence_source *source = trial->source;
    size_t count = trial->dataset->topic_count;
    struct evidence_table whole;

    if (!evidence_table_gather(&trial->start, source,
                               (struct evidence_query){.long_state = LONG_STATE_CUT}, trial->err))
        return false;
    for (size_t t = 0; t < count; t++) {
        topics[t].long_rows = count_with_reason(&trial->start, t, REASON_TRUNCATED);
        if (topics[t].long_rows >= FEWEST_LONG_ROWS)
            topics[t].long_states.reading = READING_ALL;
    }
    if (mark_long(trial, topics) && !choose_readings(topics, trial))
        return false;
    for (size_t t = 0; t < count; t++)
        trial->rules[0][t] = topics[t].long_states.combine;

    bool reads_more = mark_long(trial, topics);
    if (reads_more &&
        !evidence_table_gather(
            &whole, source,
            (struct evidence_query){trial->is_long, LONG_STATE_WINDOWS, trial->rules[0]},
            trial->err))
        return false;
    for (size_t t = 0; t < count; t++)
        if (!list_rows(&topics[t], source, t, &trial->start,
                       reads_more && topics[t].long_states.reading != READING_START ? &whole : NULL,
                       trial->err))
            return false;
    return true;
}

/* As the user's setting says, or a remote sees fit. */
static bool gather_as_set(struct topic_rows *topics, struct evidence_source *source,
                          enum long_state long_state, struct error *err)
{
    bool cuts = long_state == LONG_STATE_CUT && !source->has_remote;
    struct evidence_table table;

    if (!evidence_table_gather(&table, source, (struct evidence_query){.long_state = long_state},
                               err))
        return false;
    for (size_t t = 0; t < source->run.dataset->topic_count; t++) {
        topics[t].long_rows =
            count_with_reason(&table, t, cuts ? REASON_TRUNCATED : REASON_WINDOWED);
        if (topics[t].long_rows >= FEWEST_LONG_ROWS)
            topics[t].long_states.reading = cuts ? READING_START : READING_ALL;
        if (!list_rows(&topics[t], source, t, &table, NULL, err))
            return false;
    }
    return true;
}

struct topic_rows *long_states_gather(struct evidence_source *source, enum long_state long_state,
                                      size_t threads, struct error *err)
{
    const struct dataset *dataset = source->run.dataset;
    struct arena *arena = &source->arena;
    struct topic_rows *topics = arena_alloc(arena, dataset->topic_count, sizeof *topics, err);
    struct reading_trial trial = {
        source,
        dataset,
        threads,
        .rules = {arena_alloc(arena, dataset->topic_count, sizeof(enum combine), err),
                  arena_alloc(arena, dataset->topic_count, sizeof(enum combine), err)},
        .is_long = arena_alloc(arena, dataset->example_count, sizeof(bool), err),
        .err = err};

    if (!topics || !trial.rules[0] || !trial.rules[1] || !trial.is_long)
        return NULL;

    bool ok = long_state || source->has_remote ? gather_as_set(topics, source, long_state, err)
                                               : gather_by_trial(topics, &trial);
    return ok ? topics : NULL;
}
