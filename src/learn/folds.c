#include "learn/folds.h"

#include "base/mem.h"
#include "learn/parallel.h"

#include <stdlib.h>

/* Fewer rows than this get twice the folds, so that each fit loses fewer of them. */
enum { FEW_ROWS = 200 };

struct marked_row {
    uint64_t mark;
    size_t label, row; /* rows with one mark all take their lowest label */
};

static int order_of(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_mark(const void *a, const void *b)
{
    const struct marked_row *x = a, *y = b;

    return x->mark != y->mark ? order_of(x->mark, y->mark) : order_of(x->label, y->label);
}

static int by_label(const void *a, const void *b)
{
    const struct marked_row *x = a, *y = b;

    return x->label != y->label ? order_of(x->label, y->label) : order_of(x->mark, y->mark);
}

/* A mark is a hash, so sorting by it shuffles the rows, whatever their order in the file. */
size_t folds_assign(uint8_t *folds, const struct observation *rows, size_t count, struct error *err)
{
    CLEANUP(mem) struct marked_row *sorted = mem_alloc(count, sizeof *sorted, err);
    size_t fold_count = count < FEW_ROWS ? MOST_FOLDS : MOST_FOLDS / 2, distinct = 0;

    if (!sorted)
        return 0;
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct marked_row){rows[i].mark, rows[i].label, i};
    qsort(sorted, count, sizeof *sorted, by_mark);
    for (size_t i = 1; i < count; i++)
        if (sorted[i].mark == sorted[i - 1].mark)
            sorted[i].label = sorted[i - 1].label;
    qsort(sorted, count, sizeof *sorted, by_label);
    for (size_t i = 0; i < count; i++) {
        distinct += i > 0 && sorted[i].mark != sorted[i - 1].mark;
        folds[sorted[i].row] = (uint8_t)(distinct % fold_count);
    }
    return fold_count;
}

struct fold_task {
    float *logits;
    const struct regression *r;
    float *parameters;
};

static bool fit_fold(void *context, size_t fold, struct error *err)
{
    const struct fold_task *task = context;
    float *parameters = task->parameters + fold * regression_size(task->r);

    if (!regression_fit(task->r, fold, parameters, err))
        return false;
    regression_predict(task->r, fold, parameters, task->logits);
    return true;
}

bool folds_predict(float *logits, const struct regression *r, struct fold_fits *fits,
                   struct error *err)
{
    if (!fits->parameters)
        fits->parameters = mem_alloc(fits->count, regression_size(r) * sizeof(float), err);
    return fits->parameters && parallel_for(fits->count, fits->threads, fit_fold,
                                            &(struct fold_task){logits, r, fits->parameters}, err);
}

void fold_fits_cleanup(struct fold_fits *fits)
{
    mem_free(fits->parameters);
}
