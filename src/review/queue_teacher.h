/* Another model in a reviewer's place: it labels what the queue gives it. */
#pragma once

#include "decide/decide.h"
#include "store/db.h"

/* The caller sets the first three, and zeroes the rest. */
struct queue_teacher {
    struct db *db;
    const char *name; /* as -m takes it */
    struct roster_options options;
    struct decider *decider;
};

/* Until the queue is empty, or it has labelled at least `enough` items. */
bool queue_teacher_run(struct queue_teacher *t, size_t enough, size_t *labelled, struct error *err);
void queue_teacher_cleanup(struct queue_teacher *t);
