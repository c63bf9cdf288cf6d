#include "rows/pick.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>

enum { SPARE_ROWS = 64 };

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static int by_place(const void *a, const void *b)
{
    return ORDER_OF(((const struct picked_row *)a)->place, ((const struct picked_row *)b)->place);
}

static int by_draw(const void *a, const void *b)
{
    const struct picked_row *x = a, *y = b;

    return x->draw != y->draw ? ORDER_OF(x->draw, y->draw) : by_place(a, b);
}

static int by_margin(const struct picked_row *x, const struct picked_row *y)
{
    return x->margin != y->margin ? ORDER_OF(x->margin, y->margin) : by_draw(x, y);
}

static int by_answer(const void *a, const void *b)
{
    const struct picked_row *x = a, *y = b;

    return x->answer != y->answer ? ORDER_OF(x->answer, y->answer) : by_margin(x, y);
}

static int by_turn(const void *a, const void *b)
{
    const struct picked_row *x = a, *y = b;

    return x->turn != y->turn ? ORDER_OF(x->turn, y->turn) : by_margin(x, y);
}

/* A row that this drops could never be picked later, since more rows only push it further back. */
static void keep_best(struct picker *picker)
{
    struct picked_row *rows = picker->rows;
    size_t count = 0;

    qsort(rows, picker->count, sizeof *rows, by_draw);
    for (size_t i = 0; i < picker->count; i++) {
        if (count > 0 && rows[i].draw == rows[count - 1].draw)
            mem_free(rows[i].text);
        else
            rows[count++] = rows[i];
    }

    size_t random = min_size(count, divide_up(picker->wanted, 2));
    qsort(rows + random, count - random, sizeof *rows, by_answer);
    for (size_t i = 0; i < count; i++) {
        rows[i].is_random =
            i < random || count <= picker->wanted; /* all of them is a fair sample */
        rows[i].turn =
            i > random && rows[i].answer == rows[i - 1].answer ? rows[i - 1].turn + 1 : 0;
    }
    qsort(rows + random, count - random, sizeof *rows, by_turn);

    /* One more is kept, to show that some row was not picked. */
    picker->count = min_size(count, picker->wanted + 1);
    for (size_t i = picker->count; i < count; i++)
        mem_free(rows[i].text);
}

static void find_least_sure(struct picked_row *row, const struct reply *reply)
{
    row->margin = INFINITY;
    for (size_t q = 0; q < reply->answer_count; q++) {
        const double *p = reply->answers[q].probabilities;
        size_t options = reply->answers[q].question->option_count;
        size_t top = answer_top_option(p, options);
        double next = 0;

        for (size_t k = 0; k < options; k++)
            next = k == top ? next : fmax(next, p[k]);
        if (p[top] - next < row->margin) {
            row->margin = p[top] - next;
            row->answer = q * MAX_OPTIONS + top;
        }
    }
}

bool picker_offer(struct picker *picker, struct str text, uint64_t mark, const struct reply *reply,
                  struct error *err)
{
    /* Folds go by the mark itself. */
    struct picked_row row = {
        .length = text.length, .place = picker->offered++, .draw = random_next(&mark)};

    if (!mem_reserve(&picker->rows, &picker->capacity, picker->count + 1, sizeof row, err) ||
        !(row.text = mem_alloc(text.length, 1, err)))
        return false;
    memcpy(row.text, text.data, text.length);
    find_least_sure(&row, reply);
    picker->rows[picker->count++] = row;
    if (picker->count > 2 * picker->wanted + SPARE_ROWS)
        keep_best(picker);
    return true;
}

void picker_finish(struct picker *picker)
{
    if (picker->count == 0)
        return;
    keep_best(picker);
    if (picker->count > picker->wanted)
        mem_free(picker->rows[--picker->count].text);
    qsort(picker->rows, picker->count, sizeof *picker->rows, by_place);
}

void picker_cleanup(struct picker *picker)
{
    for (size_t i = 0; i < picker->count; i++)
        mem_free(picker->rows[i].text);
    mem_free(picker->rows);
}
