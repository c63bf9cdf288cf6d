/* Chooses the rows that are most worth labelling, in memory that does not grow with the file.
 *
 * Half are drawn at random, since only those can set a threshold. The others are those that the
 * model is least sure of, taken in turn from each answer, so that a rare one gets its share. */
#pragma once

#include "api/answer.h"

#include <stdint.h>

/* The key or column that says how a row was picked. Any value but the first only trains. */
#define PICK_COLUMN "umpire_pick"
#define PICK_RANDOM "random"
#define PICK_UNSURE "unsure"

struct picked_row {
    char *text; /* the row as it is written */
    size_t length, place;
    bool is_random;
    uint64_t draw;
    size_t answer, turn; /* its least sure answer, and its rank among those with the same */
    double margin;       /* of that answer over the next likeliest */
};

/* Starts as {wanted}. */
struct picker {
    size_t wanted, offered;
    struct picked_row *rows;
    size_t count, capacity;
};

/* Of rows with the same `mark`, only the first can be picked. */
bool picker_offer(struct picker *picker, struct str text, uint64_t mark, const struct reply *reply,
                  struct error *err);

/* Leaves the picked rows, in the order in which they were offered. */
void picker_finish(struct picker *picker);
void picker_cleanup(struct picker *picker);
