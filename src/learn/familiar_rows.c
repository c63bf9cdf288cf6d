#include "learn/familiar_rows.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "learn/metrics.h"
#include "learn/vocabulary.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_FAMILIAR_ROWS = 50 };

/* Rows that are all alike must not make a harmless difference count for much. That of the distance
 * is a share of its mean. */
static const double LEAST_SPREADS[MEASURE_COUNT] = {0.5, 0.12, 0.1};
static const double LEAST_LIMIT = 3;

/* The share of sure answers that the test may cost: a twentieth of the share that goes to review
 * anyway, within these bounds. */
static const double COST_PER_REVIEW = 0.05, LEAST_COST = 0.005, MOST_COST = 0.025;

struct measured_row {
    double measures[MEASURE_COUNT], risk;
    size_t row;
};

static const struct view *view_of(const struct training *t, const struct fit *fit, size_t row,
                                  size_t v)
{
    return &t->rows[row].evidence[fit->views[v].readout].views[v];
}

/* Of the smallest set of features, which is an embedding's if there is one. */
static bool find_centre(struct fit *fit, const struct training *t, struct arena *arena,
                        struct error *err)
{
    struct familiarity *f = &fit->familiarity;

    for (size_t v = 0; v < MAX_VIEWS && fit->views[v].used; v++) {
        const struct view *view = view_of(t, fit, 0, v);

        if (view->features && (f->feature_count == 0 || view->feature_count < f->feature_count))
            *f = (struct familiarity){.view = v, .feature_count = view->feature_count};
    }
    if (f->feature_count == 0)
        return true;

    float *centre = arena_alloc(arena, f->feature_count, sizeof *centre, err);
    for (size_t row = 0; centre && row < t->count; row++)
        for (size_t i = 0; i < f->feature_count; i++)
            centre[i] += view_of(t, fit, row, f->view)->features[i] / (float)t->count;
    f->centre = centre;
    return centre;
}

static void standardise(struct familiarity *f, const struct measured_row *rows, size_t count)
{
    for (size_t m = 0; m < MEASURE_COUNT; m++) {
        double sum = 0, squares = 0, taken = 0;

        for (const struct measured_row *row = rows; row < rows + count; row++) {
            if (!isnan(row->measures[m])) {
                sum += row->measures[m];
                squares += pow(row->measures[m], 2);
                taken++;
            }
        }
        if (taken == 0)
            continue;
        f->means[m] = sum / taken;
        f->spreads[m] = fmax(sqrt(fmax(0, squares / taken - pow(f->means[m], 2))),
                             LEAST_SPREADS[m] * (m == MEASURE_DISTANCE ? f->means[m] : 1));
    }
}

static int surest_first(const void *a, const void *b)
{
    const struct measured_row *x = a, *y = b;

    if (x->risk != y->risk)
        return x->risk < y->risk ? -1 : 1;
    return (x->row > y->row) - (x->row < y->row);
}

/* Only the rows that will be confident have anything to lose, so they alone set the limit. */
static double find_limit(const struct familiarity *f, struct measured_row *rows, double *scores,
                         size_t count, double max_error)
{
    size_t sure = 0;

    qsort(rows, count, sizeof *rows, surest_first);
    for (double risks = 0; sure < count && risks <= max_error * (double)sure; sure++)
        risks += rows[sure].risk;

    double cost = COST_PER_REVIEW * (1 - metrics_share(sure, count));
    sure = max_size(sure, max_size(count / 4, FEWEST_FAMILIAR_ROWS));
    for (size_t i = 0; i < sure; i++)
        scores[i] = familiarity_score(f, rows[i].measures);

    size_t lost = (size_t)(fmin(fmax(cost, LEAST_COST), MOST_COST) * (double)sure);
    return fmax(LEAST_LIMIT, metrics_nth_smallest(scores, sure, sure - 1 - lost));
}

bool familiar_rows_fit(struct trained *trained, const struct training *training, double max_error,
                       struct arena *arena, struct error *err)
{
    struct fit *fit = &trained->fit;
    struct familiarity *f = &fit->familiarity;
    size_t count = training->count;
    CLEANUP(mem) struct measured_row *rows = mem_alloc(count, sizeof *rows, err);
    CLEANUP(mem) double *scores = mem_alloc(count, sizeof *scores, err);
    CLEANUP(mem) bool *disowned = mem_alloc(fit->words.count, sizeof *disowned, err);
    bool *unfamiliar = arena_alloc(arena, count, sizeof *unfamiliar, err);

    trained->unfamiliar = unfamiliar;
    if (!rows || !scores || !disowned || !unfamiliar)
        return false;
    if (count < FEWEST_FAMILIAR_ROWS)
        return true;
    if (!find_centre(fit, training, arena, err))
        return false;

    /* A row is measured as if it were new: without it, some of its words would not be listed. */
    for (size_t i = 0; i < fit->words.count; i++)
        disowned[i] = trained->term_uses[i].states <= FEWEST_STATES_OF_TERM;
    for (size_t row = 0; row < count; row++) {
        rows[row] = (struct measured_row){.risk = trained->risks[row], .row = row};
        familiarity_measure(rows[row].measures, f, &fit->words, disowned,
                            &training->rows[row].evidence[fit->views[f->view].readout]);
    }
    standardise(f, rows, count);
    f->limit = find_limit(f, rows, scores, count, max_error);
    f->set = f->centre || fit->words.count > 0;
    for (size_t i = 0; i < count; i++)
        unfamiliar[rows[i].row] = familiarity_score(f, rows[i].measures) > f->limit;
    return true;
}
