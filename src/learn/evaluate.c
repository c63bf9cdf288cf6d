#include "learn/evaluate.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "calibration/calibration.h"

#include <pthread.h>
#include <stdlib.h>

enum { TIMED_ROWS = 40 };

/* What is kept of an answer. */
struct kept {
    const double *p, *opinions[MAX_VIEWS];
    unsigned reasons;
};

struct sitting {
    const struct survey *survey;
    struct evaluation *evaluation;
    struct label_place **places;
    struct kept **kept; /* [topics][samples] */
    bool *refused;
    double seconds[TIMED_ROWS];
    pthread_mutex_t lock; /* over the evaluation */
};

static bool keep_text(const char **kept, const char *text, struct arena *arena, struct error *err)
{
    return *kept || (*kept = arena_str(arena, str_of(text), err));
}

static bool keep_answer(struct sitting *s, const struct label_place *place,
                        const struct answer *answer, struct error *err)
{
    struct finding *finding = &s->evaluation->findings[place->topic];
    struct kept *kept = &s->kept[place->topic][place->sample];
    struct arena *arena = &s->evaluation->arena;
    size_t options = finding->question->option_count;

    kept->reasons = answer->reasons;
    if (answer->check != CHECK_NONE)
        finding->pair.result = PAIR_UNCHECKED;
    for (size_t i = 0; i < answer->opinion_count; i++) {
        const struct opinion *opinion = &answer->opinions[i];
        size_t v = i == 0 && strcmp(opinion->model, finding->pair.names[0]) == 0 ? 0 : 1;

        if (opinion->probabilities &&
            !(kept->opinions[v] =
                  arena_copy(arena, opinion->probabilities, options, sizeof(double), err)))
            return false;
    }
    kept->p = arena_copy(arena, answer->probabilities, options, sizeof(double), err);
    return kept->p && keep_text(&finding->calibration, answer->calibration, arena, err);
}

static bool ask(void *context, size_t example, const struct request *request, struct error *err)
{
    struct sitting *s = context;
    struct evaluation *evaluation = s->evaluation;
    CLEANUP(arena) struct arena arena = {0};
    struct reply reply;
    double start = clock_seconds();

    if (!decide(s->survey->decider, request, &(struct call){0}, &reply, &arena, err))
        return false;
    if (example < TIMED_ROWS)
        s->seconds[evaluation->timed++] = clock_seconds() - start;

    pthread_mutex_lock(&s->lock);
    bool ok = keep_text(&evaluation->fingerprint, reply.fingerprint, &evaluation->arena, err);
    for (size_t q = 0; ok && q < reply.answer_count; q++)
        if (s->places[example][q].labelled)
            ok = keep_answer(s, &s->places[example][q], &reply.answers[q], err);
    pthread_mutex_unlock(&s->lock);
    return ok;
}

/* Measures the answers, or one model's opinions if `view` is below MAX_VIEWS. */
static bool measure(struct metrics *out, const struct sitting *s, size_t t, size_t view,
                    struct error *err)
{
    const struct topic *topic = &s->survey->dataset->topics[t];
    struct arena *arena = &s->evaluation->arena;
    struct prediction *predictions = arena_alloc(arena, topic->count, sizeof *predictions, err);
    size_t count = 0;

    if (!predictions)
        return false;
    for (size_t i = 0; i < topic->count; i++) {
        const struct sample *sample = &topic->samples[i];
        const struct kept *kept = &s->kept[t][i];
        const double *p = view < MAX_VIEWS ? kept->opinions[view] : kept->p;

        if (s->refused[sample->example])
            continue;
        if (!p)
            return true;
        predictions[count++] =
            (struct prediction){p, sample->label, kept->reasons, sample->example};
    }
    return count == 0 || metrics_measure(out, &topic->question, predictions, count, arena, err);
}

/* The rows on which just one of the two passes a mistake. Both rank the same rows. */
static bool count_discordant(size_t *count, const struct finding *finding, size_t example_count,
                             struct error *err)
{
    const struct pair_comparison *pair = &finding->pair;
    const struct metrics *alone = &pair->alone[pair->better], *both = &finding->metrics;
    size_t options = finding->question->option_count, shared = 0;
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
static bool compare_pair(struct finding *finding, size_t example_count, struct error *err)
{
    struct pair_comparison *pair = &finding->pair;
    const struct metrics *both = &finding->metrics;
    size_t discordant;

    pair->answers = both->confident > 0 ? both->confident : both->count;
    pair->pair_wrong = both->confident > 0 ? both->confident_wrong : both->count - both->right;
    pair->alone_wrong = SIZE_MAX;
    for (size_t v = 0; v < MAX_VIEWS; v++) {
        if (pair->alone[v].count > 0 &&
            pair->alone[v].ranking[pair->answers - 1].wrong < pair->alone_wrong) {
            pair->alone_wrong = pair->alone[v].ranking[pair->answers - 1].wrong;
            pair->better = v;
        }
    }
    if (!count_discordant(&discordant, finding, example_count, err))
        return false;

    size_t gap = max_size(pair->pair_wrong, pair->alone_wrong) -
                 min_size(pair->pair_wrong, pair->alone_wrong);
    if (gap == 0 || !rate_is_below((discordant - gap) / 2, discordant, 0.5, 0.95))
        pair->result = PAIR_SAME;
    else
        pair->result = pair->pair_wrong < pair->alone_wrong ? PAIR_BETTER : PAIR_WORSE;
    return true;
}

static bool was_ever_checked(const struct sitting *s, size_t t)
{
    for (size_t i = 0; i < s->survey->dataset->topics[t].count; i++)
        if (s->kept[t][i].opinions[0] && s->kept[t][i].opinions[1])
            return true;
    return false;
}

static bool conclude(const struct sitting *s, size_t t, struct error *err)
{
    const struct dataset *dataset = s->survey->dataset;
    struct finding *finding = &s->evaluation->findings[t];
    struct metrics *alone = finding->pair.alone;

    if (!measure(&finding->metrics, s, t, MAX_VIEWS, err))
        return false;
    if (finding->metrics.count == 0)
        return true;

    const struct calibration *used = decider_calibration(s->survey->decider, finding->calibration);
    for (size_t i = 0; used && i < finding->metrics.count; i++)
        finding->fitted_on += calibration_saw(
            used, dataset->examples[finding->metrics.ranking[i].prediction->example].mark);
    if (!was_ever_checked(s, t))
        return true;
    return measure(&alone[0], s, t, 0, err) && measure(&alone[1], s, t, 1, err) &&
           (alone[0].count + alone[1].count == 0 ||
            compare_pair(finding, dataset->example_count, err));
}

static int by_value(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

static bool prepare(struct sitting *s, struct error *err)
{
    const struct dataset *dataset = s->survey->dataset;
    struct arena *arena = &s->evaluation->arena;
    struct finding *findings = arena_alloc(arena, dataset->topic_count, sizeof *findings, err);
    struct identity models[MAX_VIEWS] = {0};

    s->evaluation->findings = findings;
    s->places = dataset_places(dataset, arena, err);
    s->kept = arena_alloc(arena, dataset->topic_count, sizeof *s->kept, err);
    s->refused = arena_alloc(arena, dataset->example_count, sizeof *s->refused, err);
    if (!findings || !s->places || !s->kept || !s->refused ||
        !decider_identify(s->survey->decider, str_of(s->survey->model), models, err))
        return false;
    for (size_t t = 0; t < dataset->topic_count; t++) {
        findings[t] = (struct finding){&dataset->topics[t].question,
                                       .pair.names = {models[0].name, models[1].name}};
        if (!(s->kept[t] = arena_alloc(arena, dataset->topics[t].count, sizeof **s->kept, err)))
            return false;
    }
    return true;
}

bool evaluate(struct evaluation *out, const struct survey *survey, struct error *err)
{
    const struct dataset *dataset = survey->dataset;
    struct sitting s = {survey, out, .lock = PTHREAD_MUTEX_INITIALIZER};
    bool ok = prepare(&s, err) && survey_run(survey, min_size(TIMED_ROWS, dataset->example_count),
                                             ask, &s, s.refused, err);

    pthread_mutex_destroy(&s.lock);
    out->model = survey->model;
    for (size_t t = 0; ok && t < dataset->topic_count; t++)
        ok = conclude(&s, t, err);
    for (size_t e = 0; ok && e < dataset->example_count; e++)
        out->refused += s.refused[e];
    qsort(s.seconds, out->timed, sizeof *s.seconds, by_value);
    out->median_seconds = s.seconds[out->timed / 2];
    out->slow_seconds = s.seconds[out->timed * 95 / 101];
    return ok;
}

void evaluation_cleanup(struct evaluation *evaluation)
{
    arena_cleanup(&evaluation->arena);
}

void pair_describe(struct buffer *out, const struct finding *finding)
{
    static const char *const results[] = {[PAIR_BETTER] = "beats",
                                          [PAIR_SAME] = "does not clearly beat",
                                          [PAIR_WORSE] = "is worse than"};
    const struct pair_comparison *pair = &finding->pair;

    if (pair->result == PAIR_UNCHECKED) {
        buffer_printf(out, "Only one model of the pair answered this question.");
        return;
    }
    buffer_printf(out,
                  "The pair %s %s alone: at a coverage of %.1f%% it gets %zu of %zu wrong, against "
                  "%zu.",
                  results[pair->result], pair->names[pair->better],
                  100 * share_of(pair->answers, finding->metrics.count), pair->pair_wrong,
                  pair->answers, pair->alone_wrong);
    if (pair->alone[1 - pair->better].count == 0)
        buffer_printf(out, " %s was not asked about every row, so it is not compared.",
                      pair->names[1 - pair->better]);
}

const struct ranked *next_mistake(const struct metrics *metrics, size_t *place)
{
    for (size_t i = *place; i < metrics->count; i++) {
        if (metrics->ranking[i].wrong > (i > 0 ? metrics->ranking[i - 1].wrong : 0)) {
            *place = i + 1;
            return &metrics->ranking[i];
        }
    }
    return NULL;
}
