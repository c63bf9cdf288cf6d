/* A model from `umpire tune`. Training reads states through these same functions.
 *
 *     [CLS] PREFIX STATE [SEP]  ->  the pooled state, of length 1  ->  a linear head for each
 * option
 */
#pragma once

#include "family/encoder_tokenizer.h"
#include "family/tuned_file.h"

#define TUNED_HEAD_WEIGHT "heads.weight" /* [outputs, width] */
#define TUNED_HEAD_BIAS "heads.bias"

/* Starts as {0}. */
struct tuned_reader {
    struct tuned_file file;
    struct tokenizer *tokenizer;
    struct tokens opening;
    int32_t closing;
    size_t room; /* for a state's tokens between those two */
};

bool tuned_reader_load(struct tuned_reader *out, const char *folder, const struct encoder *body,
                       struct error *err);
void tuned_reader_cleanup(struct tuned_reader *reader);

/* `limit` is as in tokenizer_encode(). */
bool tuned_reader_encode(const struct tuned_reader *reader, const struct content *state,
                         size_t limit, struct tokens *out, struct error *err);

/* What the pooling needs of the body. Each sequence marks its first token. */
static inline enum output_rows tuned_rows(enum pooling pooling)
{
    return pooling == POOLING_CLS ? MARKED_ROWS : ALL_ROWS;
}

/* Those of the body's states that stand for one span. */
struct mat tuned_span_states(enum pooling pooling, struct mat states, const struct batch *batch,
                             size_t span);

/* Scales their mean to length 1, and gives the length that it had. */
double tuned_make_unit(float *vector, size_t width);

/* NULL for a model of another family. */
const struct tuned_file *tuned_file_of(const struct model *model);
