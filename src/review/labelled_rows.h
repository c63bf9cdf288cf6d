/* One question's labels in the store, as a dataset to fit on. */
#pragma once

#include "rows/dataset.h"
#include "store/question_states.h"

/* The first request in the random sample that had a text and its label. */
struct sampled_request {
    uint64_t mark;
    size_t label;
    int64_t seq;
    int64_t version; /* that answered it, or -1 if the answer says nothing about unseen texts */
    size_t option;
    bool confident;
};

/* Starts as {0}. */
struct labelled_rows {
    struct dataset dataset;          /* with one topic */
    struct sampled_request *sampled; /* by mark, then label */
    size_t sampled_count;
};

bool labelled_rows_read(struct labelled_rows *out, struct db *db,
                        const struct question_state *question, struct error *err);
void labelled_rows_cleanup(struct labelled_rows *rows);

const struct sampled_request *labelled_rows_find(const struct labelled_rows *rows, uint64_t mark,
                                                 size_t label);
