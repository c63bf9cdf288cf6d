#include "learn/scarce_options.h"

#include "base/mem.h"
#include "learn/metrics.h"

#include <math.h>

/* An option is scarce below this many labels, if the others have on average four times as many. */
enum { ENOUGH_LABELS = 10, SCARCITY = 4 };

/* They may take at most one in this many of the rows that have another label. */
enum { ROWS_PER_TAKEN = 25 };

/* A score's rare level is learnt from its neighbours better than from its description. */
static size_t find_scarce(bool *scarce, const struct training *t)
{
    size_t labels[MAX_OPTIONS] = {0}, labelled = 0, found = 0;

    for (size_t row = 0; row < t->count; row++)
        labelled += labels[t->rows[row].label]++ == 0;
    for (size_t k = 0; t->question->type != QUESTION_NOUL && k < t->question->option_count; k++) {
        scarce[k] =
            labels[k] == 0 || (t->question->type == QUESTION_CHOICE && labels[k] < ENOUGH_LABELS &&
                               SCARCITY * labels[k] * (labelled - 1) < t->count - labels[k]);
        found += scarce[k];
    }
    return found;
}

static const struct view *view_of(const struct training *t, const struct fit *fit, size_t row,
                                  size_t v)
{
    return &t->rows[row].evidence[fit->views[v].readout].views[v];
}

/* By how much the model prefers a scarce option to all the others. */
static double lead_of_scarce(const struct fit *fit, const float *logits)
{
    double best[2] = {-INFINITY, -INFINITY};

    for (size_t k = 0; k < fit->question.option_count; k++)
        best[fit->scarce[k]] = fmax(best[fit->scarce[k]], logits[k]);
    return best[true] - best[false];
}

static bool fit_view(struct trained *trained, const struct training *t, size_t v, struct error *err)
{
    struct fit *fit = &trained->fit;
    struct view_fit *own = &fit->views[v];
    CLEANUP(mem) double *leads = mem_alloc(t->count, sizeof *leads, err);
    size_t count = 0;

    if (!leads)
        return false;
    for (size_t row = 0; row < t->count; row++)
        if (!fit->scarce[t->rows[row].label])
            leads[count++] = lead_of_scarce(fit, view_of(t, fit, row, v)->logits);
    own->scarce_scale = 1 / view_of(t, fit, 0, v)->temperature;
    own->scarce_handicap =
        fmax(0, metrics_nth_smallest(leads, count, count - 1 - count / ROWS_PER_TAKEN));
    for (size_t row = 0; row < t->count; row++)
        fit_lift_scarce(trained->unseen[v] + row * t->question->option_count, fit, own,
                        view_of(t, fit, row, v));
    return true;
}

bool scarce_options_fit(struct trained *trained, const struct training *training,
                        struct arena *arena, struct error *err)
{
    bool scarce[MAX_OPTIONS] = {0};

    if (find_scarce(scarce, training) == 0)
        return true;
    trained->fit.scarce =
        arena_copy(arena, scarce, training->question->option_count, sizeof *scarce, err);
    for (size_t v = 0; trained->fit.scarce && v < MAX_VIEWS && trained->fit.views[v].used; v++)
        if (!fit_view(trained, training, v, err))
            return false;
    return trained->fit.scarce;
}
