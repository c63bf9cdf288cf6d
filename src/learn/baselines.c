#include "learn/baselines.h"

#include "base/mem.h"
#include "learn/inputs.h"

#include <math.h>

static const double Z_95 = 1.645;

/* Mann and Whitney's test. Rows of one class have no AUROC, and so fail it. */
bool baselines_beats_chance(const struct metrics *m)
{
    double yes = (double)m->options[NOUL_YES].labelled, no = (double)m->options[NOUL_NO].labelled;

    return yes > 0 && no > 0 && m->auroc > 0.5 + Z_95 * sqrt((yes + no + 1) / (12 * yes * no));
}

static bool measure_field(double *auroc, const struct state_field *field,
                          const struct question *question, struct observations rows,
                          struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct prediction *predictions = arena_alloc(&arena, rows.count, sizeof *predictions, err);
    double(*p)[2] = arena_alloc(&arena, rows.count, sizeof *p, err);
    struct metrics metrics;

    if (!predictions || !p)
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        double value;

        if (!state_field_find(field, rows.each[i].evidence->state, &value))
            value = field->typical;
        p[i][NOUL_YES] = 1 / (1 + exp(-state_field_input(value))); /* only the order counts */
        p[i][NOUL_NO] = 1 - p[i][NOUL_YES];
        predictions[i] = (struct prediction){p[i], rows.each[i].label};
    }
    if (!metrics_measure(&metrics, question, predictions, rows.count, &arena, err))
        return false;
    *auroc = metrics.auroc;
    return true;
}

bool baselines_measure(struct baselines *out, const struct training *training,
                       struct observations judged, struct arena *arena, struct error *err)
{
    struct fit found = {0};

    if (!inputs_find_fields(&found, training, arena, err))
        return false;

    double *aurocs = arena_alloc(arena, found.field_count, sizeof *aurocs, err);
    for (size_t i = 0; aurocs && i < found.field_count; i++)
        if (!measure_field(&aurocs[i], &found.fields[i], training->question, judged, err))
            return false;
    *out = (struct baselines){found.fields, aurocs, found.field_count};
    return aurocs;
}
