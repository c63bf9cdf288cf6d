/* Answers a stream of rows, a few dozen at a time, and writes each back with its answers. */
#pragma once

#include "decide/decide.h"
#include "rows/dataset.h"
#include "rows/pick.h"

struct batch_job {
    const struct decider *decider;
    const struct request *questions;
    struct rows *rows;
    FILE *out;
    const char *out_name;
    bool json; /* JSON Lines even if the rows are a table */
    void (*progress)(const char *label, uint64_t done, uint64_t total); /* optional */

    /* If these are set, only the unlabelled rows that it picks are written, at the end. */
    struct picker *picker;
    const struct labelling *labelling;

    size_t done, bad; /* rows; a bad one is logged, and written with its error */
};

bool batch_run(struct batch_job *job, struct error *err);
