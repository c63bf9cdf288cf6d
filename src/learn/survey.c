#include "learn/survey.h"

#include "base/log.h"
#include "learn/parallel.h"

#include <pthread.h>

/* Enough that one pass fills while another runs. */
enum { CALLERS = 24, REFUSALS_SHOWN = 5 };

struct run {
    const struct survey *survey;
    survey_ask *ask;
    void *context;
    bool *refused;
    size_t first;
    pthread_t owner; /* the one thread that shows progress */

    pthread_mutex_t lock;
    size_t done, refusals, first_refused[REFUSALS_SHOWN];
    struct error causes[REFUSALS_SHOWN];
};

static bool is_about_the_row(enum error_kind kind)
{
    return kind == ERR_REQUEST || kind == ERR_TOO_LONG || kind == ERR_REFUSED || kind == ERR_REMOTE;
}

static bool ask_one(void *context, size_t index, struct error *err)
{
    struct run *run = context;
    const struct survey *survey = run->survey;
    size_t example = run->first + index;
    struct request request = survey->dataset->examples[example].request;

    request.model = str_of(survey->model);
    run->refused[example] = !run->ask(run->context, example, &request, err);
    if (run->refused[example] && !is_about_the_row(err->kind))
        return false;

    pthread_mutex_lock(&run->lock);
    if (run->refused[example] && run->refusals++ < REFUSALS_SHOWN) {
        run->first_refused[run->refusals - 1] = example;
        run->causes[run->refusals - 1] = *err;
    }

    size_t done = run->done++;
    pthread_mutex_unlock(&run->lock);
    if (survey->progress && pthread_equal(pthread_self(), run->owner))
        survey->progress(survey->model, done, survey->dataset->example_count);
    return true;
}

static bool report_refusals(struct run *run, struct error *err)
{
    const struct dataset *dataset = run->survey->dataset;

    if (run->refusals == dataset->example_count) {
        *err = run->causes[0];
        return fail_within(err, "%s answered none of the rows", run->survey->model);
    }
    for (size_t i = 0; i < run->refusals && i < REFUSALS_SHOWN; i++) {
        row_blame(dataset->name, dataset->examples[run->first_refused[i]].line, &run->causes[i]);
        log_warning("%s", run->causes[i].message);
    }
    if (run->refusals > 0)
        log_warning("%s did not answer %zu of the %zu rows; they are left out", run->survey->model,
                    run->refusals, dataset->example_count);
    return true;
}

bool survey_run(const struct survey *survey, size_t alone, survey_ask *ask, void *context,
                bool *refused, struct error *err)
{
    struct run run = {
        survey, ask, context, refused, .owner = pthread_self(), .lock = PTHREAD_MUTEX_INITIALIZER};
    bool ok = parallel_for(alone, 1, ask_one, &run, err);

    run.first = alone;
    ok = ok && parallel_for(survey->dataset->example_count - alone, CALLERS, ask_one, &run, err);
    pthread_mutex_destroy(&run.lock);
    if (survey->progress)
        survey->progress(survey->model, run.done, run.done);
    return ok && report_refusals(&run, err);
}

struct label_place **dataset_places(const struct dataset *dataset, struct arena *arena,
                                    struct error *err)
{
    struct label_place **places = arena_alloc(arena, dataset->example_count, sizeof *places, err);

    for (size_t e = 0; places && e < dataset->example_count; e++) {
        places[e] =
            arena_alloc(arena, dataset->examples[e].request.question_count, sizeof **places, err);
        if (!places[e])
            return NULL;
    }
    for (size_t t = 0; places && t < dataset->topic_count; t++) {
        for (size_t s = 0; s < dataset->topics[t].count; s++) {
            const struct sample *sample = &dataset->topics[t].samples[s];

            places[sample->example][sample->slot] = (struct label_place){t, s, true};
        }
    }
    return places;
}
