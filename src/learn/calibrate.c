#include "learn/calibrate.h"

#include "base/log.h"
#include "base/numbers.h"
#include "calibration/calibration.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* The evidence on every label. */
struct gathering {
    const struct survey *survey;
    struct course *course;
    size_t readouts; /* the most that one of the models has */
    struct label_place **places;
    struct evidence **evidence; /* [topics][samples, readouts] */
    pthread_mutex_t lock;       /* over the course's arena */
};

bool course_check(const struct dataset *dataset, struct error *err)
{
    size_t order[MAX_OPTIONS], most = 0;

    for (const struct topic *t = dataset->topics; t < dataset->topics + dataset->topic_count; t++) {
        most = max_size(most, t->count);
        for (const struct topic *earlier = dataset->topics; earlier < t; earlier++)
            if (fit_questions_alike(&earlier->question, &t->question, order))
                return fail(err, ERR_INPUT,
                            "\"%.*s\" and \"%.*s\" are the same question, and a calibration goes "
                            "by the wording, not the id; reword or remove one",
                            STR_BRIEF(earlier->question.id), STR_BRIEF(t->question.id));
    }
    if (most < FEWEST_ROWS)
        return fail(err, ERR_INPUT, "%s has at most %zu labels for a question, and it takes %d",
                    dataset->name, most, FEWEST_ROWS);
    return true;
}

static bool all_finite(const float *values, size_t count)
{
    for (size_t i = 0; values && i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

static bool keep_evidence(struct gathering *g, struct evidence *kept, const struct evidence *seen,
                          struct error *err)
{
    size_t options = seen->question->option_count;
    struct arena *arena = &g->course->arena;
    bool ok = true;

    *kept = *seen;
    pthread_mutex_lock(&g->lock);
    for (size_t v = 0; ok && v < g->course->model_count; v++) {
        struct view *view = &kept->views[v];

        if (view->status != VIEW_PRESENT || !all_finite(view->logits, options) ||
            !all_finite(view->features, view->feature_count))
            ok = fail(err, ERR_REMOTE, "%s gave no answer", g->course->models[v].name);
        else
            ok = (view->logits = arena_copy(arena, view->logits, options, sizeof(float), err)) &&
                 (!view->features ||
                  (view->features =
                       arena_copy(arena, view->features, view->feature_count, sizeof(float), err)));
    }
    pthread_mutex_unlock(&g->lock);
    return ok;
}

static bool observe_example(void *context, size_t example, const struct request *request,
                            struct error *err)
{
    struct gathering *g = context;

    for (size_t r = 0; r < g->readouts; r++) {
        CLEANUP(arena) struct arena arena = {0};
        struct evidence *seen = arena_alloc(&arena, request->question_count, sizeof *seen, err);
        size_t readouts[MAX_VIEWS] = {0};

        for (size_t v = 0; v < g->course->model_count; v++)
            readouts[v] = min_size(r, readout_count(&g->course->models[v]) - 1);
        if (!seen || !decide_evidence(g->survey->decider, request, readouts, seen, &arena, err))
            return false;
        for (size_t q = 0; q < request->question_count; q++) {
            const struct label_place *place = &g->places[example][q];

            seen[q].question = &request->questions[q]; /* outlives the arena */
            if (place->labelled &&
                !keep_evidence(g, &g->evidence[place->topic][place->sample * g->readouts + r],
                               &seen[q], err))
                return false;
        }
    }
    return true;
}

static bool gather(struct gathering *g, bool *refused, struct error *err)
{
    const struct dataset *dataset = g->survey->dataset;
    struct arena *arena = &g->course->arena;

    for (size_t v = 0; v < g->course->model_count; v++)
        g->readouts = max_size(g->readouts, readout_count(&g->course->models[v]));
    g->places = dataset_places(dataset, arena, err);
    g->evidence = arena_alloc(arena, dataset->topic_count, sizeof *g->evidence, err);
    if (!g->places || !g->evidence)
        return false;
    for (size_t t = 0; t < dataset->topic_count; t++) {
        g->evidence[t] =
            arena_alloc(arena, dataset->topics[t].count, g->readouts * sizeof **g->evidence, err);
        if (!g->evidence[t])
            return false;
    }
    return survey_run(g->survey, 0, observe_example, g, refused, err);
}

static bool judge_example(const void *context, size_t example, const struct evidence *evidence,
                          const struct fit *fit, struct answer *answer, struct arena *arena,
                          struct error *err)
{
    const struct survey *survey = context;
    struct request request = survey->dataset->examples[example].request;

    request.model = str_of(survey->model);
    return decide_verdict(survey->decider, &request, evidence, fit, answer, arena, err);
}

/* A question with too few rows is left out. */
static bool teach(const struct gathering *g, size_t t, const bool *refused, struct error *err)
{
    const struct dataset *dataset = g->survey->dataset;
    const struct topic *topic = &dataset->topics[t];
    struct course *course = g->course;
    struct lesson_options options = {.targets = course->targets,
                                     .holdout = course->holdout,
                                     .models = course->models,
                                     .model_count = course->model_count,
                                     .threads = engine_threads(decider_engine(g->survey->decider)),
                                     .referee = {judge_example, g->survey}};
    struct observation *rows = arena_alloc(&course->arena, topic->count, sizeof *rows, err);
    size_t count = 0;

    if (!rows)
        return false;
    for (size_t s = 0; s < topic->count; s++) {
        size_t example = topic->samples[s].example;

        if (!refused[example])
            rows[count++] = (struct observation){example, topic->samples[s].label,
                                                 dataset->examples[example].mark,
                                                 &g->evidence[t][s * g->readouts]};
    }
    log_info("fitting \"%.*s\" on %zu labels", STR_BRIEF(topic->question.id), count);
    if (lesson_learn(&course->lessons[course->lesson_count], &topic->question, rows, count,
                     &options, &course->arena, err))
        course->lesson_count++;
    else if (err->kind == ERR_INPUT)
        log_warning("\"%.*s\" is left out: %s", STR_BRIEF(topic->question.id), err->message);
    else
        return false;
    *err = (struct error){0};
    return true;
}

static bool list_marks(struct course *course, const struct dataset *dataset, const bool *refused,
                       struct error *err)
{
    uint64_t *marks = arena_alloc(&course->arena, dataset->example_count, sizeof *marks, err);
    size_t count = 0;

    if (!marks)
        return false;
    for (size_t e = 0; e < dataset->example_count; e++)
        if (!refused[e])
            marks[count++] = dataset->examples[e].mark;
    qsort(marks, count, sizeof *marks, calibration_compare_marks);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || marks[i] != marks[i - 1])
            marks[course->mark_count++] = marks[i];
    course->marks = marks;
    return true;
}

bool course_run(struct course *course, const struct survey *survey, struct error *err)
{
    const struct dataset *dataset = survey->dataset;
    struct gathering g = {survey, course, .lock = PTHREAD_MUTEX_INITIALIZER};
    bool *refused = arena_alloc(&course->arena, dataset->example_count, sizeof *refused, err);

    course->lessons =
        arena_alloc(&course->arena, dataset->topic_count, sizeof *course->lessons, err);
    if (!refused || !course->lessons)
        return false;
    course->model_count =
        decider_identify(survey->decider, str_of(survey->model), course->models, err);

    bool ok = course->model_count > 0 && gather(&g, refused, err);
    pthread_mutex_destroy(&g.lock);
    for (size_t t = 0; ok && t < dataset->topic_count; t++)
        ok = teach(&g, t, refused, err);
    if (ok && course->lesson_count == 0)
        return fail(err, ERR_INPUT, "no question has enough rows to fit on");
    return ok && list_marks(course, dataset, refused, err);
}

void course_cleanup(struct course *course)
{
    arena_cleanup(&course->arena);
}
