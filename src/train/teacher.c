#include "train/teacher.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "learn/dataset_run.h"
#include "learn/parallel.h"

#include <math.h>

enum { CALLERS = 24, FIRST_ROWS = 8, ROWS_AT_ONCE = 96, SAVE_SECONDS = 5, REFUSALS_SHOWN = 5 };
enum { FIRST_ROWS_TOGETHER = 40 }; /* about a pass, from which the time that is left can be told */

/* The rows that are asked about together. */
struct teacher_round {
    struct teacher *teacher;
    size_t group_size; /* the rows of one call: one, or all to fill the passes of experts */
    struct error refusals[DECIDE_MANY_STATES];
    char fingerprints[DECIDE_MANY_STATES][64];
};

static float *probabilities_of(const struct teacher *t, size_t example, size_t topic)
{
    return t->probabilities + example * t->outputs + t->rows->first_outputs[topic];
}

static bool lacks_label(const struct teacher *t, size_t example, size_t topic)
{
    return !t->is_given[example * t->rows->dataset->topic_count + topic];
}

static bool keep_outcome(struct teacher_round *round, size_t index, const struct outcome *outcome,
                         const struct call *call, struct error *err)
{
    const struct teacher *t = round->teacher;
    size_t example = t->waiting[t->next + index];
    const struct example *row = &t->rows->dataset->examples[example];
    const struct reply *reply = &outcome->reply;
    /* Half of a pair is another teacher than the one that was asked for. */
    bool lost_half =
        call->check_error.kind != ERR_NONE && !dataset_run_is_refusal(call->check_error.kind);

    if (lost_half || outcome->error.kind != ERR_NONE) {
        *err = lost_half ? call->check_error : outcome->error;
        row_blame(t->rows->dataset->name, row->line, err);
        round->refusals[index] = *err;
        return dataset_run_is_refusal(err->kind);
    }
    snprintf(round->fingerprints[index], sizeof round->fingerprints[index], "%s",
             reply->fingerprint);
    for (size_t q = 0; q < reply->answer_count; q++)
        for (size_t k = 0; lacks_label(t, example, q) && k < row->request.questions[q].option_count;
             k++)
            probabilities_of(t, example, q)[k] = (float)reply->answers[q].probabilities[k];
    return true;
}

/* All the rows have the same questions. */
static bool ask_group(void *context, size_t group, struct error *err)
{
    struct teacher_round *round = context;
    const struct teacher *t = round->teacher;
    const struct example *examples = t->rows->dataset->examples;
    size_t count = round->group_size, first = group * count;
    struct request request = examples[t->waiting[t->next + first]].request;
    CLEANUP(arena) struct arena arena = {0};
    struct content *states = arena_alloc(&arena, count, sizeof *states, err);
    struct outcome *outcomes = arena_alloc(&arena, count, sizeof *outcomes, err);
    struct call call = {0};

    if (!states || !outcomes)
        return false;
    for (size_t i = 0; i < count; i++)
        states[i] = examples[t->waiting[t->next + first + i]].request.state;
    request.model = str_of(t->name);
    decide_many(t->decider, &request, states, count, &call, outcomes, &arena);
    for (size_t i = 0; i < count; i++)
        if (!keep_outcome(round, first + i, &outcomes[i], &call, err))
            return false;
    return true;
}

/* The key covers the teacher's fingerprint, the questions and the rows. */
static bool make_key(struct teacher *t, const char *fingerprint, struct error *err)
{
    const struct dataset *dataset = t->rows->dataset;
    const struct request *request = &dataset->examples[0].request;
    struct sha256 hash = sha256_begin();

    sha256_add_field(&hash, str_of(fingerprint));
    sha256_add(&hash, (int[]){(int)request->text_format, (int)request->long_state},
               2 * sizeof(int));
    for (const struct topic *q = dataset->topics; q < dataset->topics + dataset->topic_count; q++) {
        sha256_add(&hash, (int[]){(int)q->question.type, (int)q->question.combine},
                   2 * sizeof(int));
        sha256_add_field(&hash, q->question.instructions.text);
        for (size_t k = 0; k < q->question.option_count; k++) {
            sha256_add_field(&hash, q->question.options[k].name);
            sha256_add_field(&hash, q->question.options[k].description.text);
        }
    }
    sha256_add(&hash, t->is_given, dataset->example_count * dataset->topic_count * sizeof(bool));
    for (size_t e = 0; e < dataset->example_count; e++)
        sha256_add_field(&hash, dataset->examples[e].request.state.text);
    return sha256_end(&hash, &t->key, err);
}

static bool ask_next(struct teacher *t, bool is_first, struct error *err)
{
    bool together = decider_has_experts(t->decider);
    size_t most = together ? (is_first ? FIRST_ROWS_TOGETHER : DECIDE_MANY_STATES)
                           : (is_first ? FIRST_ROWS : ROWS_AT_ONCE);
    CLEANUP(mem) struct teacher_round *round = mem_alloc(1, sizeof *round, err);
    size_t count = min_size(most, t->waiting_count - t->next);

    if (!round)
        return false;
    round->teacher = t;
    round->group_size = together ? max_size(count, 1) : 1;
    if (!parallel_for(count / round->group_size, CALLERS, ask_group, round, err))
        return fail_within(err, "the teacher %s", t->name);
    *err = (struct error){0};
    t->next += count;
    for (size_t i = 0; i < count; i++) {
        if (round->refusals[i].kind != ERR_NONE && t->refused++ < REFUSALS_SHOWN)
            log_warning("%s", round->refusals[i].message);
        if (!t->key.hex[0] && round->fingerprints[i][0] &&
            !make_key(t, round->fingerprints[i], err))
            return false;
        if (t->refused == t->waiting_count)
            return fail(err, ERR_INPUT, "the teacher %s answered none of the rows: %s", t->name,
                        round->refusals[i].message);
    }
    return true;
}

static struct str bytes_of(const struct teacher *t)
{
    return (struct str){(const char *)t->probabilities,
                        t->rows->dataset->example_count * t->outputs * sizeof(float)};
}

static bool save(const struct teacher *t, struct error *err)
{
    CLEANUP(draft) struct draft draft = {0};

    return workspace_draft(&draft, t->workspace, t->workspace->path, WORKSPACE_LABELS, err) &&
           stream_write(draft.stream, draft.path, str_of(t->key.hex), err) &&
           stream_write(draft.stream, draft.path, bytes_of(t), err) && draft_commit(&draft, err);
}

static bool load(const struct teacher *t, struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/" WORKSPACE_LABELS, t->workspace->path);
    CLEANUP(buffer) struct buffer file = {0};
    struct str key = str_of(t->key.hex);

    if (!path || (file_exists(path) && !file_read(path, SIZE_MAX, &file, err)))
        return false;
    if (file.data && file.length == key.length + bytes_of(t).length &&
        str_starts_with(buffer_str(&file), key))
        memcpy(t->probabilities, file.data + key.length, bytes_of(t).length);
    return true;
}

/* Drops the rows that have their answers from those that are still to be asked. */
static void keep_unanswered(struct teacher *t)
{
    size_t kept = t->next;

    for (size_t i = t->next; i < t->waiting_count; i++) {
        bool is_wanted = false;

        for (size_t q = 0; q < t->rows->dataset->topic_count; q++)
            is_wanted |=
                lacks_label(t, t->waiting[i], q) && isnan(*probabilities_of(t, t->waiting[i], q));
        if (is_wanted)
            t->waiting[kept++] = t->waiting[i];
    }
    t->waiting_count = kept;
}

static bool list_waiting(struct teacher *t, struct error *err)
{
    const struct dataset *dataset = t->rows->dataset;
    size_t examples = dataset->example_count, topics = dataset->topic_count;

    if (!(t->probabilities = arena_alloc(&t->arena, examples, t->outputs * sizeof(float), err)) ||
        !(t->is_given = arena_alloc(&t->arena, examples, topics * sizeof(bool), err)) ||
        !(t->waiting = arena_alloc(&t->arena, examples, sizeof *t->waiting, err)))
        return false;
    for (size_t i = 0; i < examples * t->outputs; i++)
        t->probabilities[i] = NAN;
    for (size_t q = 0; q < topics; q++)
        for (size_t s = 0; s < dataset->topics[q].count; s++)
            t->is_given[dataset->topics[q].samples[s].example * topics + q] = true;
    for (size_t e = 0; e < examples; e++)
        if (t->rows->uses[e] != USE_NONE)
            t->waiting[t->waiting_count++] = e;
    keep_unanswered(t);
    return true;
}

bool teacher_begin(struct teacher *t, const struct roster_options *options, struct error *err)
{
    struct request request = t->rows->dataset->examples[0].request;
    size_t count;

    if (!list_waiting(t, err) || !(t->decider = decider_create(options, NULL, err)) ||
        !(t->name = arena_str(&t->arena, str_of(decider_served(t->decider, &count)->name), err)))
        return false;
    request.model = str_of(t->name);
    if (!decider_accepts(t->decider, &request, err))
        return fail_within(err, "the teacher");
    if (t->waiting_count == 0) {
        log_warning("every row has its labels, so the teacher is not asked");
        return true;
    }

    double start = clock_seconds();

    while (!t->key.hex[0])
        if (!ask_next(t, true, err))
            return false;
    t->seconds_left = (clock_seconds() - start) / (double)t->next;
    if (!load(t, err))
        return false;
    keep_unanswered(t);
    t->seconds_left *= (double)(t->waiting_count - t->next);
    return true;
}

static bool ask_all(struct teacher *t, struct error *err)
{
    double saved_at = clock_seconds();

    while (t->next < t->waiting_count) {
        t->progress(t->name, t->next, t->waiting_count);
        if (!ask_next(t, false, err)) {
            save(t, &(struct error){0}); /* a remote's answers cost money */
            return false;
        }
        if (clock_seconds() - saved_at > SAVE_SECONDS) {
            if (!save(t, err))
                return false;
            saved_at = clock_seconds();
        }
    }
    t->progress(t->name, t->next, t->next);
    if (t->refused > 0)
        log_warning("the teacher did not answer %zu of the rows", t->refused);
    return t->waiting_count == 0 || save(t, err);
}

bool teacher_finish(struct teacher *t, struct dataset *dataset, size_t *added, struct error *err)
{
    if (!ask_all(t, err))
        return false;
    decider_destroy(TAKE(t->decider));
    for (size_t q = 0; q < dataset->topic_count; q++) {
        for (size_t e = 0; e < dataset->example_count; e++) {
            const float *p = probabilities_of(t, e, q);
            struct topic *topic = &dataset->topics[q];
            struct sample sample = {e, q};

            if (isnan(p[0]))
                continue;
            for (size_t k = 1; k < topic->question.option_count; k++)
                sample.label = p[k] > p[sample.label] ? k : sample.label;
            if (!mem_reserve(&topic->samples, &topic->capacity, topic->count + 1, sizeof sample,
                             err))
                return false;
            topic->samples[topic->count++] = sample;
            ++*added;
        }
    }
    return true;
}

void teacher_cleanup(struct teacher *t)
{
    decider_destroy(t->decider);
    arena_cleanup(&t->arena);
}
