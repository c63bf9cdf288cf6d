/* The loop of training: steps over shuffled rows, and checks on the rows that are set aside. */
#pragma once

#include "train/resume.h"
#include "train/schedule.h"
#include "train/token_rows.h"

/* The caller sets all of it. A new run is `at` zeros. */
struct epochs {
    struct network *net;
    const struct token_rows *rows;
    const struct workspace *workspace;
    struct engine *engine;
    struct schedule schedule;
    struct digest key;
    uint64_t seed;
    double deadline; /* on clock_seconds(); infinite for none */
    void (*progress)(const char *label, uint64_t done, uint64_t total);
    struct run_position at;
};

/* Leaves the weights that it keeps in the staged folder. They may be those that it began with. */
bool epochs_run(struct epochs *run, struct error *err);

/* Times a token on the first training rows, in a pass that judges and in one that trains, and
 * changes nothing. */
bool epochs_time_token(double *judging, double *training, struct network *net,
                       const struct token_rows *rows, struct error *err);
