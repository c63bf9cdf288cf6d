#include "learn/metrics.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "calibration/distribution.h"

#include <math.h>
#include <stdlib.h>

double metrics_share(size_t part, size_t whole)
{
    return whole > 0 ? (double)part / (double)whole : NAN;
}

bool prediction_is_wrong(const struct prediction *prediction, size_t options)
{
    size_t answer = answer_top_option(prediction->p, options), label = prediction->label;

    return max_size(answer, label) - min_size(answer, label) > prediction->within;
}

static int by_value(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

double metrics_nth_smallest(double *values, size_t count, size_t n)
{
    qsort(values, count, sizeof *values, by_value);
    return values[n];
}

static void add_losses(struct metrics *m, const struct question *question,
                       const struct prediction *prediction)
{
    size_t options = question->option_count;
    double weight = 1 / (double)m->count;

    for (size_t k = 0; k < options; k++)
        m->brier += pow(prediction->p[k] - (k == prediction->label), 2) *
                    (options == 2 ? weight / 2 : weight);
    m->log_loss -= log(fmax(prediction->p[prediction->label], LEAST_PROBABILITY)) * weight;
    m->mean_absolute_error +=
        fabs(answer_expected_level(prediction->p, options) - (double)prediction->label) * weight;
}

static void add_verdict(struct metrics *m, const struct question *question,
                        const struct prediction *prediction)
{
    bool passed_wrong =
        prediction->reasons == 0 && prediction_is_wrong(prediction, question->option_count);

    m->confident += prediction->reasons == 0;
    m->confident_wrong += passed_wrong;
    m->missed += passed_wrong && question->type == QUESTION_NOUL && prediction->label == NOUL_YES;
    for (size_t reason = 0; reason < REASON_COUNT; reason++)
        m->reasons[reason] += (prediction->reasons & REASON_BIT(reason)) != 0;
}

static void measure_reliability(struct metrics *m, const struct prediction *predictions,
                                size_t options)
{
    for (size_t i = 0; i < m->count; i++) {
        size_t answer = answer_top_option(predictions[i].p, options);
        double top = predictions[i].p[answer];
        struct bin *bin =
            &m->bins[min_size((size_t)(top * RELIABILITY_BINS), RELIABILITY_BINS - 1)];

        bin->count++;
        bin->probability += top;
        bin->accuracy += answer == predictions[i].label;
    }
    for (struct bin *bin = m->bins; bin < m->bins + RELIABILITY_BINS; bin++) {
        m->ece += fabs(bin->accuracy - bin->probability) / (double)m->count;
        bin->probability /= (double)max_size(bin->count, 1);
        bin->accuracy /= (double)max_size(bin->count, 1);
    }
}

static bool measure_options(struct metrics *m, const struct prediction *predictions, size_t options,
                            struct arena *arena, struct error *err)
{
    struct option_metrics *each = arena_alloc(arena, options, sizeof *each, err);
    size_t seen = 0;

    if (!each)
        return false;
    for (size_t i = 0; i < m->count; i++) {
        size_t answer = answer_top_option(predictions[i].p, options);

        each[predictions[i].label].labelled++;
        each[answer].chosen++;
        each[answer].right += answer == predictions[i].label;
    }
    for (struct option_metrics *o = each; o < each + options; o++) {
        o->precision = metrics_share(o->right, o->chosen);
        o->recall = metrics_share(o->right, o->labelled);
        o->f1 = metrics_share(2 * o->right, o->labelled + o->chosen);
        m->right += o->right;
        m->majority = fmax(m->majority, metrics_share(o->labelled, m->count));
        m->macro_f1 += isnan(o->f1) ? 0 : o->f1;
        seen += !isnan(o->f1);
    }
    m->options = each;
    m->macro_f1 /= (double)seen;
    m->accuracy = metrics_share(m->right, m->count);
    m->accuracy_interval = binomial_interval(m->right, m->count);
    return true;
}

static int by_count(const void *a, const void *b)
{
    const struct confusion *x = a, *y = b;

    if (x->count != y->count)
        return x->count < y->count ? 1 : -1;
    if (x->label != y->label)
        return x->label < y->label ? -1 : 1;
    return (x->answer > y->answer) - (x->answer < y->answer);
}

static bool list_confusions(struct metrics *m, const struct prediction *predictions, size_t options,
                            struct arena *arena, struct error *err)
{
    CLEANUP(mem) size_t *counts = mem_alloc(options * options, sizeof *counts, err);
    struct confusion *list =
        arena_alloc(arena, min_size(m->count - m->right, options * options), sizeof *list, err);

    if (!counts || !list)
        return false;
    for (size_t i = 0; i < m->count; i++)
        counts[predictions[i].label * options + answer_top_option(predictions[i].p, options)]++;
    for (size_t cell = 0; cell < options * options; cell++)
        if (counts[cell] > 0 && cell / options != cell % options)
            list[m->confusion_count++] =
                (struct confusion){cell / options, cell % options, counts[cell]};
    qsort(list, m->confusion_count, sizeof *list, by_count);
    m->confusions = list;
    return true;
}

static int by_confidence(const void *a, const void *b)
{
    const struct ranked *x = a, *y = b;

    if (x->confidence != y->confidence)
        return x->confidence < y->confidence ? 1 : -1;
    return (x->prediction > y->prediction) - (x->prediction < y->prediction);
}

/* The chance that a row with this label has a higher p for it than a row without; ties are half. */
static double option_auroc(struct ranked *order, const struct metrics *m,
                           const struct prediction *predictions, size_t option)
{
    size_t positives = m->options[option].labelled, above = 0;
    double wins = 0;

    for (size_t i = 0; i < m->count; i++)
        order[i] = (struct ranked){&predictions[i], predictions[i].p[option]};
    qsort(order, m->count, sizeof *order, by_confidence);
    for (size_t start = 0, end; start < m->count; start = end) {
        size_t tied = order[start].prediction->label == option;

        for (end = start + 1; end < m->count && order[end].confidence == order[start].confidence;)
            tied += order[end++].prediction->label == option;
        wins += (double)(end - start - tied) * ((double)above + (double)tied / 2);
        above += tied;
    }
    return wins / ((double)positives * (double)(m->count - positives));
}

static double mean_auroc(struct ranked *room, const struct metrics *m,
                         const struct prediction *predictions, size_t options)
{
    double sum = 0;
    size_t defined = 0;

    for (size_t k = options == 2 ? 1 : 0; k < options; k++) {
        if (m->options[k].labelled > 0 && m->options[k].labelled < m->count) {
            sum += option_auroc(room, m, predictions, k);
            defined++;
        }
    }
    return defined > 0 ? sum / (double)defined : NAN;
}

static void rank(struct ranked *ranking, const struct question *question,
                 const struct prediction *predictions, size_t count)
{
    size_t options = question->option_count, wrong = 0;

    for (size_t i = 0; i < count; i++)
        ranking[i] = (struct ranked){&predictions[i],
                                     answer_confidence(question->type, predictions[i].p, options)};
    qsort(ranking, count, sizeof *ranking, by_confidence);
    for (size_t i = 0; i < count; i++) {
        wrong += prediction_is_wrong(ranking[i].prediction, options);
        ranking[i].wrong = wrong;
    }
}

bool metrics_measure(struct metrics *out, const struct question *question,
                     const struct prediction *predictions, size_t count, struct arena *arena,
                     struct error *err)
{
    struct ranked *ranking = arena_alloc(arena, count, sizeof *ranking, err);
    size_t options = question->option_count;

    *out = (struct metrics){.count = count, .within = predictions->within, .ranking = ranking};
    if (!ranking || !measure_options(out, predictions, options, arena, err) ||
        !list_confusions(out, predictions, options, arena, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        add_losses(out, question, &predictions[i]);
        add_verdict(out, question, &predictions[i]);
    }
    if (question->type != QUESTION_SCORE)
        out->mean_absolute_error = NAN;
    measure_reliability(out, predictions, options);
    out->auroc = mean_auroc(ranking, out, predictions, options);
    rank(ranking, question, predictions, count);
    return true;
}

double metrics_accuracy_at(const struct metrics *metrics, double share)
{
    size_t taken = max_size(1, (size_t)lround(share * (double)metrics->count));

    return 1 - metrics_share(metrics->ranking[taken - 1].wrong, taken);
}

const struct ranked *metrics_next_mistake(const struct metrics *metrics, size_t *place)
{
    for (size_t i = *place; i < metrics->count; i++) {
        if (metrics->ranking[i].wrong > (i > 0 ? metrics->ranking[i - 1].wrong : 0)) {
            *place = i + 1;
            return &metrics->ranking[i];
        }
    }
    return NULL;
}
