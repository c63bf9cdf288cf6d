/* Labelled rows in memory, each as the request that the daemon would get for it. */
#pragma once

#include "base/arena.h"
#include "rows/labels.h"
#include "rows/rows.h"

struct example {
    size_t line, item, sheet_row; /* as its row had them */
    struct request request;
    uint64_t mark;   /* dataset_state_mark() */
    bool train_only; /* it was not drawn at random, so it sets no threshold */
    float weight;    /* in a fit; 0 counts as 1 */
    size_t repeats;  /* other random requests that had its state and its labels */
};

/* One label: of question `slot` in an example's request. */
struct sample {
    size_t example, slot, label;
};

/* One question, with all its labels. */
struct topic {
    struct question question;
    struct sample *samples;
    size_t count, capacity;
};

/* Starts as {0}. */
struct dataset {
    const char *name;
    bool replayed; /* the labels are another server's answers */
    struct example *examples;
    size_t example_count, example_capacity;
    struct topic *topics; /* each has a label, unless `keeps_unlabelled` */
    size_t topic_count, topic_capacity;
    size_t unlabelled; /* rows that were left out for having no label */
    json_t *kept;      /* all the JSON that the above borrow from */
    struct arena arena;
};

/* --label-column [QUESTION=]COLUMN */
struct label_column {
    struct str question, column; /* no question: the only one */
};

struct dataset_options {
    struct row_options rows;
    const struct label_column *columns;
    size_t column_count;
    const struct label_map *maps;
    size_t map_count;
    bool keeps_unlabelled; /* rows and questions that have no label, for a teacher to answer */
};

/* Where a file's rows have their labels. */
struct labelling {
    const struct request *questions;
    const struct dataset_options *options;
    struct column *columns; /* of each question's label */
    struct column pick;
};

bool labelling_find(struct labelling *out, const struct request *questions, const struct rows *rows,
                    const struct dataset_options *options, struct arena *arena, struct error *err);

/* The row's label for question `q`, or NO_LABEL. */
bool labelling_read(size_t *label, const struct labelling *labelling, const struct row *row,
                    size_t q, struct error *err);

/* Sets `whole` if the row has a label for every question. One that cannot be read is none. */
bool labelling_check_row(bool *whole, const struct labelling *labelling, const struct row *row,
                         struct error *err);

/* Reads a `questions` object, or a whole request that has one. `request` borrows from the result,
 * which the caller releases. */
json_t *dataset_load_questions(struct request *request, const char *path, struct arena *arena,
                               struct error *err);

/* Bad rows are logged, each with its line, and then it fails. */
bool dataset_read(struct dataset *dataset, const struct request *questions, struct rows *rows,
                  const struct dataset_options *options, struct error *err);
bool dataset_replay(struct dataset *dataset, struct rows *rows, struct error *err);

void dataset_cleanup(struct dataset *dataset);

/* 48 bits that are the same for states that differ only in spacing and ASCII case. Calibration
 * files store these, so the recipe must not change. */
bool dataset_state_mark(uint64_t *mark, struct str state, struct error *err);
