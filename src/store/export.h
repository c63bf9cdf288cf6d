/* The labelled decisions as JSON Lines, oldest first, in the form that `eval` reads. */
#pragma once

#include "api/question.h"
#include "store/db.h"

#include <stdio.h>

struct store_export {
    FILE *out;
    const char *out_name;
    /* Only labels of these questions, under these ids. With NULL, all, each row with its questions.
     */
    const struct request *only;
    size_t count; /* of the rows written */
};

bool store_export(struct db *db, struct store_export *job, struct error *err);
