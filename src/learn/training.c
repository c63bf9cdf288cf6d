#include "learn/training.h"

#include <stdlib.h>

static int by_mark(const void *a, const void *b)
{
    const struct observation *x = a, *y = b;

    if (x->mark != y->mark)
        return x->mark < y->mark ? -1 : 1;
    if (x->label != y->label)
        return x->label < y->label ? -1 : 1;
    if (x->train_only != y->train_only)
        return x->train_only ? 1 : -1;
    return (x->example > y->example) - (x->example < y->example);
}

size_t observations_sort(struct observation *rows, size_t count)
{
    size_t kept = 0;

    qsort(rows, count, sizeof *rows, by_mark);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || rows[i].mark != rows[kept - 1].mark ||
            rows[i].label != rows[kept - 1].label)
            rows[kept++] = rows[i];
        else
            rows[kept - 1].repeats += rows[i].train_only ? 0 : 1 + rows[i].repeats;
    return kept;
}
