#include "learn/calibrator.h"

#include "base/log.h"
#include "base/numbers.h"

#include <math.h>
#include <pthread.h>

/* The models that answer one type of question. */
struct type_models {
    struct identity *each;
    size_t count;
};

/* The evidence on every label. */
struct evidence_table {
    const struct dataset_run *run;
    struct calibrator *c;
    struct type_models models[QUESTION_NOUL + 1];
    bool types_differ;
    size_t readouts; /* the most that one of the models has */
    struct label_place **places;
    struct evidence **evidence; /* [topics][samples, readouts] */
    pthread_mutex_t lock;       /* over the calibrator's arena */
};

bool calibrator_check(const struct dataset *dataset, struct error *err)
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

static bool keep_evidence(struct evidence_table *table, struct evidence *kept,
                          const struct evidence *seen, struct error *err)
{
    size_t options = seen->question->option_count;
    const struct type_models *models = &table->models[seen->question->type];
    struct arena *arena = &table->c->arena;
    bool ok = true;

    *kept = *seen;
    pthread_mutex_lock(&table->lock);
    for (size_t v = 0; ok && v < models->count; v++) {
        struct view *view = &kept->views[v];

        if (view->status != VIEW_PRESENT || !all_finite(view->logits, options) ||
            !all_finite(view->features, view->feature_count))
            ok = fail(err, ERR_REMOTE, "%s gave no answer", models->each[v].name);
        else
            ok = (view->logits = arena_copy(arena, view->logits, options, sizeof(float), err)) &&
                 (!view->features ||
                  (view->features =
                       arena_copy(arena, view->features, view->feature_count, sizeof(float), err)));
    }
    pthread_mutex_unlock(&table->lock);
    return ok;
}

/* Asks the questions of one type, or all if every type has the same models. */
static bool ask_type(struct evidence_table *table, size_t example, const struct request *request,
                     enum question_type type, size_t r, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    const struct type_models *models = &table->models[type];
    struct evidence *seen = arena_alloc(&arena, request->question_count, sizeof *seen, err);
    struct question *asked = arena_alloc(&arena, request->question_count, sizeof *asked, err);
    struct request some = *request;
    size_t readouts[MAX_VIEWS] = {0};

    if (!seen || !asked)
        return false;
    some.questions = asked;
    some.question_count = 0;
    for (size_t q = 0; q < request->question_count; q++)
        if (!table->types_differ || request->questions[q].type == type)
            asked[some.question_count++] = request->questions[q];
    for (size_t v = 0; v < models->count; v++)
        readouts[v] = min_size(r, identity_readout_count(&models->each[v]) - 1);
    if (some.question_count > 0 &&
        !decide_evidence(table->run->decider, &some, readouts, seen, &arena, err))
        return false;
    for (size_t q = 0; q < request->question_count; q++) {
        const struct label_place *place = &table->places[example][q];

        if (table->types_differ && request->questions[q].type != type)
            continue;
        seen->question = &request->questions[q]; /* outlives the arena */
        if (place->labelled &&
            !keep_evidence(table,
                           &table->evidence[place->topic][place->sample * table->readouts + r],
                           seen, err))
            return false;
        seen++;
    }
    return true;
}

static bool ask_example(void *context, size_t example, const struct request *request,
                        struct error *err)
{
    struct evidence_table *table = context;

    for (size_t r = 0; r < table->readouts; r++)
        for (size_t type = 0; type < (table->types_differ ? COUNT_OF(table->models) : 1); type++)
            if (!ask_type(table, example, request, (enum question_type)type, r, err))
                return false;
    return true;
}

static bool identify_models(struct evidence_table *table, struct error *err)
{
    for (enum question_type type = 0; type < COUNT_OF(table->models); type++) {
        struct type_models *models = &table->models[type];

        models->each = arena_alloc(&table->c->arena, MAX_VIEWS, sizeof *models->each, err);
        if (!models->each ||
            !(models->count = decider_identify(table->run->decider, str_of(table->run->model), type,
                                               models->each, err)))
            return false;
        table->types_differ |= !identities_are_same(models->each, models->count,
                                                    table->models[0].each, table->models[0].count);
        for (size_t v = 0; v < models->count; v++)
            table->readouts = max_size(table->readouts, identity_readout_count(&models->each[v]));
    }
    return true;
}

static bool gather_evidence(struct evidence_table *table, bool *refused, struct error *err)
{
    const struct dataset *dataset = table->run->dataset;
    struct arena *arena = &table->c->arena;

    table->places = dataset_run_places(dataset, arena, err);
    table->evidence = arena_alloc(arena, dataset->topic_count, sizeof *table->evidence, err);
    if (!table->places || !table->evidence)
        return false;
    for (size_t t = 0; t < dataset->topic_count; t++) {
        table->evidence[t] = arena_alloc(arena, dataset->topics[t].count,
                                         table->readouts * sizeof **table->evidence, err);
        if (!table->evidence[t])
            return false;
    }
    return dataset_run_ask(table->run, 0, ask_example, table, refused, err);
}

static bool answer_example(const void *context, size_t example, const struct evidence *evidence,
                           const struct fit *fit, struct answer *answer, struct arena *arena,
                           struct error *err)
{
    const struct dataset_run *run = context;
    struct request request = run->dataset->examples[example].request;

    request.model = str_of(run->model);
    return decide_verdict(run->decider, &request, evidence, fit, answer, arena, err);
}

/* A question with too few rows is left out. */
static bool fit_question(const struct evidence_table *table, size_t t, const bool *refused,
                         struct error *err)
{
    const struct dataset *dataset = table->run->dataset;
    const struct topic *topic = &dataset->topics[t];
    struct calibrator *c = table->c;
    struct question_fit_options options = {.targets = c->targets,
                                           .holdout = c->holdout,
                                           .models = table->models[topic->question.type].each,
                                           .model_count = table->models[topic->question.type].count,
                                           .threads =
                                               engine_threads(decider_engine(table->run->decider)),
                                           .answerer = {answer_example, table->run}};
    struct observation *rows = arena_alloc(&c->arena, topic->count, sizeof *rows, err);
    size_t count = 0;

    if (!rows)
        return false;
    for (size_t s = 0; s < topic->count; s++) {
        size_t example = topic->samples[s].example;

        if (!refused[example])
            rows[count++] = (struct observation){example, topic->samples[s].label,
                                                 dataset->examples[example].mark,
                                                 &table->evidence[t][s * table->readouts]};
    }
    log_info("fitting \"%.*s\" on %zu labels", STR_BRIEF(topic->question.id), count);
    if (question_fit_learn(&c->questions[c->question_count], &topic->question, rows, count,
                           &options, &c->arena, err))
        c->question_count++;
    else if (err->kind == ERR_INPUT)
        log_warning("\"%.*s\" is left out: %s", STR_BRIEF(topic->question.id), err->message);
    else
        return false;
    *err = (struct error){0};
    return true;
}

bool calibrator_run(struct calibrator *c, const struct dataset_run *run, struct error *err)
{
    const struct dataset *dataset = run->dataset;
    struct evidence_table table = {run, c, .lock = PTHREAD_MUTEX_INITIALIZER};
    bool *refused = arena_alloc(&c->arena, dataset->example_count, sizeof *refused, err);

    c->questions = arena_alloc(&c->arena, dataset->topic_count, sizeof *c->questions, err);
    if (!refused || !c->questions)
        return false;

    bool ok = identify_models(&table, err) && gather_evidence(&table, refused, err);
    pthread_mutex_destroy(&table.lock);
    for (size_t t = 0; ok && t < dataset->topic_count; t++)
        ok = fit_question(&table, t, refused, err);
    if (ok && c->question_count == 0)
        return fail(err, ERR_INPUT, "no question has enough rows to fit on");
    return ok && fitted_rows_list(&c->rows, dataset, refused, &c->arena, err);
}

void calibrator_cleanup(struct calibrator *c)
{
    arena_cleanup(&c->arena);
}
