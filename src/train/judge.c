#include "train/judge.h"

#include "api/dumps.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "learn/label_check.h"

enum { TIMED_ROWS = 5 };

bool judge_keep(struct judged_question *out, const struct question_fit *result, struct arena *arena,
                struct error *err)
{
    const struct fit *fit = &result->trained.fit;
    struct judged_answer *answers = arena_alloc(arena, result->after.count, sizeof *answers, err);

    *out = (struct judged_question){result->after, fit->thresholds, .answers = answers};
    out->metrics.options = NULL;
    out->metrics.confusions = NULL;
    out->metrics.ranking = NULL;
    memcpy(out->unreachable, fit->unreachable, sizeof out->unreachable);
    memcpy(out->more_rows, result->more_labels, sizeof out->more_rows);
    for (size_t i = 0; answers && i < result->after.count; i++) {
        const struct prediction *prediction = &result->predictions[i];
        size_t top = answer_top_option(prediction->p, fit->question.option_count);

        answers[i] =
            (struct judged_answer){result->judged[i].mark,
                                   result->judged[i].label,
                                   top,
                                   prediction->p[top],
                                   prediction->reasons,
                                   prediction_is_wrong(prediction, fit->question.option_count)};
    }
    return answers;
}

/* The notes of a calibration call every share of matching labels an accuracy. */
static bool write_as_agreement(struct buffer *out, const struct calibrator *c, struct error *err)
{
    CLEANUP(buffer) struct buffer usual = {0};
    CLEANUP(json)
    json_t *root = calibrator_write(&usual, c, err)
                       ? json_parse(buffer_str(&usual), "the calibration", ERR_INPUT, err)
                       : NULL;
    json_t *question, *figures;
    const char *name;
    size_t index;

    if (!root)
        return false;
    json_array_foreach (json_object_get(root, "questions"), index, question) {
        json_object_foreach (json_object_get(question, "notes"), name, figures) {
            json_t *share = json_object_get(figures, "accuracy");

            if (share && json_object_set(figures, "agreement", share) != 0)
                return fail(err, ERR_MEMORY, "out of memory");
            json_object_del(figures, "accuracy");
        }
    }
    dumps_value(out, root);
    buffer_add_char(out, '\n');
    return buffer_check(out, err);
}

struct judged_question *judge_run(const struct judge *judge, struct buffer *file,
                                  struct arena *arena, struct error *err)
{
    const struct dataset *dataset = judge->dataset;
    struct judged_question *each = arena_alloc(arena, dataset->topic_count, sizeof *each, err);
    CLEANUP(decider)
    struct decider *decider = each ? decider_create(&judge->options, NULL, err) : NULL;
    CLEANUP(calibrator)
    struct calibrator c = {.targets = judge->targets,
                           .holdout = 1,
                           .options = &judge->options,
                           .word_rows = judge->word_rows};
    size_t count;

    if (!decider)
        return NULL;

    struct dataset_run run = {decider, decider_served(decider, &count)->name, dataset,
                              judge->progress, .deadline = judge->deadline};

    if (!calibrator_run(&c, &run, err))
        return NULL;
    for (size_t t = 0, next = 0; t < dataset->topic_count && next < c.question_count; t++)
        if (str_equal(dataset->topics[t].question.id, c.questions[next].trained.fit.question.id) &&
            !judge_keep(&each[t], &c.questions[next++], arena, err))
            return NULL;
    c.rows = judge->fitted ? *judge->fitted : c.rows;
    return !file ||
                   (judge->is_model_labelled ? write_as_agreement : calibrator_write)(file, &c, err)
               ? each
               : NULL;
}

static bool check_topic(const struct judge *judge, const struct topic *topic, struct error *err)
{
    size_t fitted = 0;

    for (size_t s = 0; s < topic->count; s++)
        fitted += judge->dataset->examples[topic->samples[s].example].train_only;
    if (fitted < FEWEST_ROWS || fitted == topic->count)
        return fail(err, ERR_INPUT, "only %zu of them have its label", topic->count);
    return label_check_topic(judge->dataset, topic, &judge->targets, err);
}

bool judge_check(const struct judge *judge, struct error *err)
{
    const struct dataset *dataset = judge->dataset;
    size_t failed = 0;

    for (const struct topic *t = dataset->topics; t < dataset->topics + dataset->topic_count; t++) {
        if (check_topic(judge, t, err))
            continue;
        if (err->kind != ERR_INPUT)
            return false;
        error_prefix(err, "the rows that are set aside can give \"%.*s\" no thresholds",
                     STR_BRIEF(t->question.id));
        if (++failed == dataset->topic_count)
            return false;
        log_warning("%s; its answers will be uncalibrated", err->message);
    }
    *err = (struct error){0};
    return true;
}

bool judge_time_row(double *seconds, const struct judge *judge, struct error *err)
{
    CLEANUP(decider) struct decider *decider = decider_create(&judge->options, NULL, err);
    size_t count = min_size(TIMED_ROWS, judge->dataset->example_count);
    double times[TIMED_ROWS];

    for (size_t i = 0; decider && i < count; i++) {
        CLEANUP(arena) struct arena arena = {0};
        struct request request = judge->dataset->examples[i].request;
        struct evidence *evidence =
            arena_alloc(&arena, request.question_count, sizeof *evidence, err);
        double start = clock_seconds();

        request.model = STR("");
        request.long_state = LONG_STATE_CUT;
        if (!evidence || (!decide_evidence(decider, &request, NULL, 0, evidence, &arena, err) &&
                          !dataset_run_is_refusal(err->kind)))
            return false;
        times[i] = clock_seconds() - start;
    }
    if (!decider)
        return false;
    *err = (struct error){0};
    *seconds = metrics_nth_smallest(times, count, count / 2);
    return true;
}

static int by_row(const struct judged_answer *a, const struct judged_answer *b)
{
    if (a->mark != b->mark)
        return a->mark < b->mark ? -1 : 1;
    return (a->label > b->label) - (a->label < b->label);
}

/* McNemar's exact test, at 5%, on the rows that both answered. */
struct judged_difference judge_compare(const struct judged_question *base,
                                       const struct judged_question *tuned)
{
    struct judged_difference d = {TUNING_UNJUDGED};

    if (base->metrics.count == 0 || tuned->metrics.count == 0)
        return d;
    for (size_t i = 0, j = 0; i < base->metrics.count && j < tuned->metrics.count;) {
        const struct judged_answer *a = &base->answers[i], *b = &tuned->answers[j];
        int order = by_row(a, b);

        d.mended += order == 0 && a->wrong && !b->wrong;
        d.broken += order == 0 && !a->wrong && b->wrong;
        i += order <= 0;
        j += order >= 0;
    }
    if (d.mended <= d.broken)
        d.result = TUNING_NO_BETTER;
    else if (binomial_is_below(d.broken, d.mended + d.broken, 0.5, 0.95))
        d.result = TUNING_BETTER;
    else
        d.result = TUNING_AHEAD;
    return d;
}
