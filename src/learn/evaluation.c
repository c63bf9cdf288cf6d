#include "learn/evaluation.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "learn/fitted_rows.h"
#include "learn/threshold.h"
#include "roster/profile.h"

#include <pthread.h>

enum { TIMED_ROWS = 40 };

/* What is kept of an answer. */
struct kept_answer {
    const double *p, *opinions[MAX_VIEWS];
    unsigned reasons;
};

struct answer_table {
    const struct dataset_run *run;
    struct evaluation *evaluation;
    const struct roster_options *options;
    struct fitted_rows answered;
    struct label_place **places;
    struct kept_answer **kept; /* [topics][samples] */
    bool *refused;
    double seconds[TIMED_ROWS];
    pthread_mutex_t lock; /* over the evaluation */
};

static bool keep_text(const char **kept, const char *text, struct arena *arena, struct error *err)
{
    return *kept || (*kept = arena_str(arena, str_of(text), err));
}

/* A noul's confidence is |2p - 1|, so a least confidence is a bound on p for each side. */
static struct thresholds thresholds_applied(const struct answer *answer)
{
    struct thresholds t = answer->thresholds;
    double least = t.min_confidence.value;

    if (answer->question->type != QUESTION_NOUL)
        return (struct thresholds){.min_confidence = t.min_confidence};
    t = thresholds_strictest(
        t, (struct thresholds){.yes_above = {t.min_confidence.set, (1 + least) / 2},
                               .no_below = {t.min_confidence.set, (1 - least) / 2}});
    switch (fit_side(QUESTION_NOUL, answer->probabilities)) {
    case SIDE_YES:
        return (struct thresholds){.yes_above = t.yes_above};
    case SIDE_NO:
        return (struct thresholds){.no_below = t.no_below};
    default:
        return (struct thresholds){0};
    }
}

static bool keep_answer(struct answer_table *table, const struct label_place *place,
                        const struct answer *answer, struct error *err)
{
    struct question_figures *figures = &table->evaluation->questions[place->topic];
    struct kept_answer *kept = &table->kept[place->topic][place->sample];
    struct arena *arena = &table->evaluation->arena;
    size_t options = figures->question->option_count;

    kept->reasons = answer->reasons;
    if (!(answer->reasons & REASON_BIT(REASON_NO_THRESHOLD)))
        figures->thresholds = thresholds_strictest(figures->thresholds, thresholds_applied(answer));
    if (answer->check != CHECK_NONE)
        figures->pair.result = PAIR_UNCHECKED;
    for (size_t i = 0; i < answer->opinion_count; i++) {
        const struct opinion *opinion = &answer->opinions[i];
        size_t v = i == 0 && strcmp(opinion->model, figures->pair.names[0]) == 0 ? 0 : 1;

        if (opinion->probabilities &&
            !(kept->opinions[v] =
                  arena_copy(arena, opinion->probabilities, options, sizeof(double), err)))
            return false;
    }
    kept->p = arena_copy(arena, answer->probabilities, options, sizeof(double), err);
    return kept->p && keep_text(&figures->calibration, answer->calibration, arena, err);
}

/* A request without the questions that its model cannot be asked, which would fail the others. */
struct askable {
    struct request request;
    struct label_place *places; /* of each question */
};

static bool keep_refusal(struct answer_table *table, const struct label_place *place,
                         const char *message, struct error *err)
{
    struct evaluation *evaluation = table->evaluation;

    pthread_mutex_lock(&table->lock);
    bool ok = !place->labelled || keep_text(&evaluation->questions[place->topic].refusal, message,
                                            &evaluation->arena, err);
    pthread_mutex_unlock(&table->lock);
    return ok;
}

static bool find_askable(struct askable *out, struct answer_table *table, size_t example,
                         const struct request *request, struct arena *arena, struct error *err)
{
    struct question *questions =
        arena_alloc(arena, request->question_count, sizeof *questions, err);
    struct request one = *request;
    size_t count = 0;

    out->places = arena_alloc(arena, request->question_count, sizeof *out->places, err);
    if (!questions || !out->places)
        return false;
    one.question_count = 1;
    for (size_t q = 0; q < request->question_count; q++) {
        struct error refusal = {0};

        one.questions = &request->questions[q];
        if (decider_accepts(table->run->decider, &one, &refusal)) {
            questions[count] = request->questions[q];
            out->places[count++] = table->places[example][q];
        } else if (refusal.kind != ERR_REQUEST) {
            *err = refusal;
            return false;
        } else if (!keep_refusal(table, &table->places[example][q], refusal.message, err)) {
            return false;
        }
    }
    out->request = *request;
    out->request.questions = questions;
    out->request.question_count = count;
    return true;
}

static bool ask(void *context, size_t example, const struct request *request, struct error *err)
{
    struct answer_table *table = context;
    struct evaluation *evaluation = table->evaluation;
    CLEANUP(arena) struct arena arena = {0};
    struct reply reply;
    struct call call = {0};
    struct askable askable;

    if (!find_askable(&askable, table, example, request, &arena, err))
        return false;
    if (askable.request.question_count == 0)
        return true;

    double start = clock_seconds();
    bool answered = decide(table->run->decider, &askable.request, &call, &reply, &arena, err);

    /* The daemon would answer with check_failed, but that would measure the outage. */
    if (call.check_error.kind != ERR_NONE && !dataset_run_is_refusal(call.check_error.kind)) {
        *err = call.check_error;
        return fail_within(err, "the second model failed");
    }
    if (!answered)
        return false;
    if (example < TIMED_ROWS)
        table->seconds[evaluation->timed++] = clock_seconds() - start;

    pthread_mutex_lock(&table->lock);
    bool ok = keep_text(&evaluation->fingerprint, reply.fingerprint, &evaluation->arena, err);
    for (size_t q = 0; ok && q < reply.answer_count; q++)
        if (askable.places[q].labelled)
            ok = keep_answer(table, &askable.places[q], &reply.answers[q], err);
    pthread_mutex_unlock(&table->lock);
    return ok;
}

/* Measures the answers, or one model's opinions if `view` is below MAX_VIEWS. */
static bool measure(struct metrics *out, const struct answer_table *table, size_t t, size_t view,
                    struct error *err)
{
    const struct topic *topic = &table->run->dataset->topics[t];
    struct arena *arena = &table->evaluation->arena;
    struct prediction *predictions = arena_alloc(arena, topic->count, sizeof *predictions, err);
    size_t count = 0;

    if (!predictions)
        return false;
    for (size_t i = 0; i < topic->count; i++) {
        const struct sample *sample = &topic->samples[i];
        const struct kept_answer *kept = &table->kept[t][i];
        const double *p = view < MAX_VIEWS ? kept->opinions[view] : kept->p;

        if (table->refused[sample->example])
            continue;
        if (!p)
            return true;
        predictions[count++] = (struct prediction){p, sample->label, kept->reasons, sample->example,
                                                   table->evaluation->questions[t].within};
    }
    return count == 0 || metrics_measure(out, &topic->question, predictions, count, arena, err);
}

/* The rows on which just one of the two passes a mistake. Both rank the same rows. */
static bool count_discordant(size_t *count, const struct question_figures *figures,
                             size_t example_count, struct error *err)
{
    const struct pair_comparison *pair = &figures->pair;
    const struct metrics *alone = &pair->alone[pair->better], *both = &figures->metrics;
    size_t options = figures->question->option_count, shared = 0;
    CLEANUP(mem) bool *wrong_alone = mem_alloc(example_count, sizeof *wrong_alone, err);

    if (!wrong_alone)
        return false;
    for (size_t i = 0; i < pair->answers; i++)
        wrong_alone[alone->ranking[i].prediction->example] =
            prediction_is_wrong(alone->ranking[i].prediction, options);
    for (size_t i = 0; i < both->count; i++) {
        const struct prediction *prediction = both->ranking[i].prediction;

        shared += (prediction->reasons == 0 || both->confident == 0) &&
                  prediction_is_wrong(prediction, options) && wrong_alone[prediction->example];
    }
    *count = pair->pair_wrong + pair->alone_wrong - 2 * min_size(shared, pair->alone_wrong);
    return true;
}

/* McNemar's exact test, at 5% on each side. */
static bool compare_pair(struct question_figures *figures, size_t example_count, struct error *err)
{
    struct pair_comparison *pair = &figures->pair;
    const struct metrics *both = &figures->metrics;
    size_t discordant;

    pair->answers = both->confident > 0 ? both->confident : both->count;
    pair->pair_wrong =
        both->confident > 0 ? both->confident_wrong : both->ranking[both->count - 1].wrong;
    pair->alone_wrong = SIZE_MAX;
    for (size_t v = 0; v < MAX_VIEWS; v++) {
        if (pair->alone[v].count > 0 &&
            pair->alone[v].ranking[pair->answers - 1].wrong < pair->alone_wrong) {
            pair->alone_wrong = pair->alone[v].ranking[pair->answers - 1].wrong;
            pair->better = v;
        }
    }
    if (!count_discordant(&discordant, figures, example_count, err))
        return false;

    size_t gap = max_size(pair->pair_wrong, pair->alone_wrong) -
                 min_size(pair->pair_wrong, pair->alone_wrong);
    if (gap == 0 || !binomial_is_below((discordant - gap) / 2, discordant, 0.5, 0.95))
        pair->result = PAIR_SAME;
    else
        pair->result = pair->pair_wrong < pair->alone_wrong ? PAIR_BETTER : PAIR_WORSE;
    return true;
}

static bool was_ever_checked(const struct answer_table *table, size_t t)
{
    for (size_t i = 0; i < table->run->dataset->topics[t].count; i++)
        if (table->kept[t][i].opinions[0] && table->kept[t][i].opinions[1])
            return true;
    return false;
}

static bool count_unfair_rows(struct question_figures *figures, const struct answer_table *table,
                              struct error *err)
{
    const struct calibration *used = decider_calibration(table->run->decider, figures->calibration);
    const struct example *examples = table->run->dataset->examples;
    CLEANUP(arena) struct arena arena = {0};
    struct fitted_rows fitted;

    if (used && !fitted_rows_find(&fitted, used, &table->answered, table->options, &arena, err))
        return false;
    for (size_t i = 0; used && i < figures->metrics.count; i++)
        figures->fitted_on += fitted_rows_contain(
            &fitted, examples[figures->metrics.ranking[i].prediction->example].mark);
    for (size_t i = 0; i < figures->metrics.count; i++)
        figures->picked += examples[figures->metrics.ranking[i].prediction->example].train_only;
    return true;
}

/* What the calibration aimed at. A score's tolerance is the one asked for, if one was. */
static bool find_targets(struct question_figures *figures, const struct answer_table *table,
                         struct error *err)
{
    const struct calibration *used =
        figures->calibration ? decider_calibration(table->run->decider, figures->calibration)
                             : NULL;
    CLEANUP(arena) struct arena arena = {0};
    struct fit_match match = {0};
    bool is_calibrated;

    if (!decider_is_calibrated(&is_calibrated, table->run->decider, str_of(table->run->model), err))
        return false;
    figures->lacks_fit = is_calibrated && !used;
    for (; used && !match.fit; used = calibration_next_part((struct calibration *)used))
        if (!calibration_match(used, figures->question, &match, &arena, err))
            return false;

    struct fit_record record = match.fit ? match.fit->record : (struct fit_record){0};
    figures->max_error = record.max_error > 0 ? record.max_error : DEFAULT_MAX_ERROR;
    figures->max_miss = figures->question->type == QUESTION_NOUL ? record.max_miss : 0;
    if (figures->question->type != QUESTION_SCORE)
        return true;
    figures->within = table->evaluation->within;
    if (figures->within == WITHIN_AS_CALIBRATED)
        figures->within = match.fit ? match.fit->within : 0;
    return true;
}

static bool measure_question(const struct answer_table *table, size_t t, struct error *err)
{
    const struct dataset *dataset = table->run->dataset;
    struct question_figures *figures = &table->evaluation->questions[t];
    struct metrics *alone = figures->pair.alone;

    if (!find_targets(figures, table, err) || !measure(&figures->metrics, table, t, MAX_VIEWS, err))
        return false;
    if (figures->metrics.count == 0)
        return true;
    if (!count_unfair_rows(figures, table, err))
        return false;
    if (!was_ever_checked(table, t))
        return true;
    return measure(&alone[0], table, t, 0, err) && measure(&alone[1], table, t, 1, err) &&
           (alone[0].count + alone[1].count == 0 ||
            compare_pair(figures, dataset->example_count, err));
}

static bool prepare(struct answer_table *table, struct error *err)
{
    const struct dataset *dataset = table->run->dataset;
    struct arena *arena = &table->evaluation->arena;
    struct question_figures *questions =
        arena_alloc(arena, dataset->topic_count, sizeof *questions, err);

    table->evaluation->questions = questions;
    table->places = dataset_run_places(dataset, arena, err);
    table->kept = arena_alloc(arena, dataset->topic_count, sizeof *table->kept, err);
    table->refused = arena_alloc(arena, dataset->example_count, sizeof *table->refused, err);
    if (!questions || !table->places || !table->kept || !table->refused)
        return false;
    for (size_t t = 0; t < dataset->topic_count; t++) {
        struct identity models[MAX_VIEWS] = {0};

        if (!decider_identify(table->run->decider, str_of(table->run->model),
                              dataset->topics[t].question.type, models, err))
            return false;
        questions[t] = (struct question_figures){&dataset->topics[t].question,
                                                 .pair.names = {models[0].name, models[1].name}};
        if (!(table->kept[t] =
                  arena_alloc(arena, dataset->topics[t].count, sizeof **table->kept, err)))
            return false;
    }
    return true;
}

bool evaluation_run(struct evaluation *out, const struct dataset_run *run,
                    const struct roster_options *options, struct error *err)
{
    const struct dataset *dataset = run->dataset;
    struct answer_table table = {run, out, options, .lock = PTHREAD_MUTEX_INITIALIZER};
    bool ok = prepare(&table, err) &&
              dataset_run_ask(run, min_size(TIMED_ROWS, dataset->example_count), ask, &table,
                              table.refused, err) &&
              fitted_rows_list(&table.answered, dataset, table.refused, &out->arena, err);

    pthread_mutex_destroy(&table.lock);
    out->model = run->model;
    for (size_t t = 0; ok && t < dataset->topic_count; t++)
        ok = measure_question(&table, t, err);
    for (size_t e = 0; ok && e < dataset->example_count; e++)
        out->refused += table.refused[e];
    out->median_seconds = metrics_nth_smallest(table.seconds, out->timed, out->timed / 2);
    out->slow_seconds = metrics_nth_smallest(table.seconds, out->timed, out->timed * 95 / 101);
    return ok;
}

void evaluation_cleanup(struct evaluation *evaluation)
{
    arena_cleanup(&evaluation->arena);
}
