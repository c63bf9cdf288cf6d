#include "learn/dataset_run.h"

#include "base/log.h"
#include "learn/parallel.h"

#include <pthread.h>

/* Enough that one pass fills while another runs. */
enum { CALLERS = 24, REFUSALS_SHOWN = 5 };

struct dataset_progress {
    const struct dataset_run *run;
    dataset_run_fn *ask;
    void *context;
    bool *refused;
    size_t first, total;
    pthread_t owner; /* the one thread that shows progress */

    pthread_mutex_t lock;
    size_t done, refusals, first_refused[REFUSALS_SHOWN];
    struct error causes[REFUSALS_SHOWN];
};

bool dataset_run_is_refusal(enum error_kind kind)
{
    return kind == ERR_REQUEST || kind == ERR_TOO_LONG || kind == ERR_REFUSED;
}

static bool ask_one(void *context, size_t index, struct error *err)
{
    struct dataset_progress *state = context;
    const struct dataset_run *run = state->run;
    size_t example = state->first + index;
    struct request request = run->dataset->examples[example].request;

    if (run->wanted && !run->wanted[example])
        return true;
    request.model = str_of(run->model);
    state->refused[example] = !state->ask(state->context, example, &request, err);
    if (state->refused[example] && !dataset_run_is_refusal(err->kind)) {
        row_blame(run->dataset->name, run->dataset->examples[example].line, err);
        return false;
    }

    pthread_mutex_lock(&state->lock);
    if (state->refused[example] && state->refusals++ < REFUSALS_SHOWN) {
        state->first_refused[state->refusals - 1] = example;
        state->causes[state->refusals - 1] = *err;
    }

    size_t done = state->done++;
    pthread_mutex_unlock(&state->lock);
    if (run->progress && pthread_equal(pthread_self(), state->owner))
        run->progress(run->model, done, state->total);
    return true;
}

static bool report_refusals(struct dataset_progress *state, struct error *err)
{
    const struct dataset *dataset = state->run->dataset;

    if (state->refusals == dataset->example_count) {
        *err = state->causes[0];
        return fail_within(err, "%s answered none of the rows", state->run->model);
    }
    for (size_t i = 0; i < state->refusals && i < REFUSALS_SHOWN; i++) {
        row_blame(dataset->name, dataset->examples[state->first_refused[i]].line,
                  &state->causes[i]);
        log_warning("%s", state->causes[i].message);
    }
    if (state->refusals > 0)
        log_warning("%s did not answer %zu of the %zu rows; they are left out", state->run->model,
                    state->refusals, dataset->example_count);
    return true;
}

bool dataset_run_ask(const struct dataset_run *run, size_t alone, dataset_run_fn *ask,
                     void *context, bool *refused, struct error *err)
{
    struct dataset_progress state = {
        run, ask, context, refused, .owner = pthread_self(), .lock = PTHREAD_MUTEX_INITIALIZER};

    for (size_t e = 0; e < run->dataset->example_count; e++)
        state.total += !run->wanted || run->wanted[e];

    bool ok = parallel_for(alone, 1, ask_one, &state, err);
    state.first = alone;
    ok = ok && parallel_for(run->dataset->example_count - alone, CALLERS, ask_one, &state, err);
    pthread_mutex_destroy(&state.lock);
    if (run->progress)
        run->progress(run->model, state.done, state.done);
    return ok && (run->is_trial || report_refusals(&state, err));
}

struct label_place **dataset_run_places(const struct dataset *dataset, struct arena *arena,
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
