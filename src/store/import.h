/* Adds a file of labelled rows, or another store's export. Doing it twice changes nothing. */
#pragma once

#include "rows/dataset.h"
#include "store/labels.h"

struct store_import {
    struct rows *rows;
    const struct dataset_options *options;
    /* A `questions` object and its x_umpire, or NULL if each row has its own, as in an export. */
    const json_t *questions, *settings;
    struct labeller labeller; /* of rows that do not name theirs */
    size_t count, unlabelled;
};

/* It writes nothing until it has read every row. */
bool store_import(struct db *db, struct store_import *job, struct error *err);
