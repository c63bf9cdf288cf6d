#include "learn/folds.h"

#include "base/mem.h"
#include "learn/parallel.h"

#include <stdlib.h>

/* Below this many rows, each one left out of a fit costs more than the time for twice the folds. */
enum { FEW_ROWS = 200 };

/* The rows that have one mark. */
struct group {
    uint64_t mark;
    size_t label, row; /* the label is the group's least */
};

static int order_of(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_mark(const void *a, const void *b)
{
    const struct group *x = a, *y = b;

    return x->mark != y->mark ? order_of(x->mark, y->mark) : order_of(x->label, y->label);
}

static int by_label(const void *a, const void *b)
{
    const struct group *x = a, *y = b;

    return x->label != y->label ? order_of(x->label, y->label) : order_of(x->mark, y->mark);
}

/* A mark is a hash, so sorting by it shuffles the rows, whatever their order in the file. */
size_t folds_deal(uint8_t *folds, const struct observation *rows, size_t count, struct error *err)
{
    CLEANUP(mem) struct group *members = mem_alloc(count, sizeof *members, err);
    size_t fold_count = count < FEW_ROWS ? MOST_FOLDS : MOST_FOLDS / 2, dealt = 0;

    if (!members)
        return 0;
    for (size_t i = 0; i < count; i++)
        members[i] = (struct group){rows[i].mark, rows[i].label, i};
    qsort(members, count, sizeof *members, by_mark);
    for (size_t i = 1; i < count; i++)
        if (members[i].mark == members[i - 1].mark)
            members[i].label = members[i - 1].label;
    qsort(members, count, sizeof *members, by_label);
    for (size_t i = 0; i < count; i++) {
        dealt += i > 0 && members[i].mark != members[i - 1].mark;
        folds[members[i].row] = (uint8_t)(dealt % fold_count);
    }
    return fold_count;
}

struct job {
    float *logits;
    const struct regression *r;
    float *parameters;
};

static bool fit_fold(void *context, size_t fold, struct error *err)
{
    const struct job *job = context;
    float *parameters = job->parameters + fold * regression_size(job->r);

    if (!regression_fit(job->r, fold, parameters, err))
        return false;
    regression_predict(job->r, fold, parameters, job->logits);
    return true;
}

bool cross_validate(float *logits, const struct regression *r, struct fold_fits *fits,
                    struct error *err)
{
    if (!fits->parameters)
        fits->parameters = mem_alloc(fits->count, regression_size(r) * sizeof(float), err);
    return fits->parameters && parallel_for(fits->count, fits->threads, fit_fold,
                                            &(struct job){logits, r, fits->parameters}, err);
}

void fold_fits_cleanup(struct fold_fits *fits)
{
    mem_free(fits->parameters);
}
