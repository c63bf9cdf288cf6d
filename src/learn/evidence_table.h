/* What the models make of each label's question, gathered over a dataset. */
#pragma once

#include "clean/clean.h"
#include "learn/dataset_run.h"
#include "learn/kept_evidence.h"
#include "learn/training.h"

/* The models that answer one type of question. */
struct type_models {
    struct identity each[MAX_VIEWS];
    size_t count;
};

/* Starts as {0} but for its text format. Evidence borrows from it. */
struct evidence_source {
    enum text_format text_format;
    struct dataset_run run;
    struct type_models models[QUESTION_TYPES];
    bool types_differ, has_remote;
    size_t readouts; /* the most that one of the models has */
    struct label_place **places;
    struct cleaned_example {
        struct cleaned cleaned; /* once it has been asked about */
        struct arena arena;
        bool done;
    } * states;
    struct kept_evidence *kept;
    struct arena arena;
};

/* The evidence of local models is kept in `place`. `settings` stands for all that can
 * move it besides the models' identities and the requests. */
bool evidence_source_open(struct evidence_source *out, const struct dataset_run *run,
                          struct evidence_place place, struct str settings, struct error *err);
void evidence_source_cleanup(struct evidence_source *source);

struct evidence_query {
    const bool *wanted;         /* [examples], or NULL for all */
    enum long_state long_state; /* if set, in place of the requests' own */
    const enum combine *rules;  /* [topics], in place of the questions' own; or NULL */
    bool is_trial;              /* a row that is refused needs no mention */
};

struct evidence_table {
    const struct evidence_source *source;
    struct evidence **each; /* [topics][samples, readouts] */
    bool *refused;          /* [examples] */
};

bool evidence_table_gather(struct evidence_table *out, struct evidence_source *source,
                           struct evidence_query query, struct error *err);

/* A sample's evidence, [readouts]; NULL if its example was not wanted or was refused. */
const struct evidence *evidence_table_at(const struct evidence_table *table, size_t topic,
                                         size_t sample);

/* The same, as a row to learn from. */
struct observation evidence_table_row(const struct evidence_table *table, size_t topic,
                                      size_t sample);
