/* A dataset's rows as the network is given them: cleaned, tokenized and in windows, as the daemon
 * would have them. */
#pragma once

#include "base/sha256.h"
#include "family/tuned.h"
#include "train/loss.h"
#include "train/split.h"

struct token_row {
    const struct window *windows;
    size_t window_count;
    size_t tokens;          /* in all, with those around each window */
    struct target *targets; /* [topics] */
};

struct token_rows {
    const struct dataset *dataset;
    enum row_use *uses;      /* [examples] */
    struct token_row *each;  /* likewise */
    size_t *first_outputs;   /* [topics] */
    enum text_format format; /* the caller sets this and the next, which may be the default */
    enum long_state long_state;
    size_t long_rows, most_windows;
};

/* Settles `long_state`. A row that the daemon would refuse is logged, and is then of no use. With
 * `all_labelled`, each row will have a label for each topic. */
bool token_rows_read(struct token_rows *rows, const struct tuned_reader *reader, bool all_labelled,
                     struct arena *arena, struct error *err);

/* Takes the dataset's labels. `taught` is a teacher's [examples, outputs], NaN where the label is
 * not its own; or NULL. A row without a label is of no use. */
void token_rows_label(struct token_rows *rows, const float *taught, size_t outputs);

size_t token_rows_count(const struct token_rows *rows, enum row_use use);
size_t token_rows_tokens(const struct token_rows *rows, enum row_use use);

/* Adds all that training reads. */
void token_rows_hash(struct sha256 *hash, const struct token_rows *rows);
