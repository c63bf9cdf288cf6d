/* A model from `umpire tune`. Training reads states through these same functions.
 *
 *     [CLS] PREFIX STATE [SEP]                     the states of all, or of [CLS], are pooled
 *     [CLS] PREFIX STATE [SEP] HYPOTHESIS [SEP]    those of the hypothesis, or of [CLS]
 *
 * That vector is scaled to a length of 1, and each option has a linear head on it. */
#pragma once

#include "family/encoder_tokenizer.h"
#include "family/sequences.h"
#include "family/tuned_file.h"

#define TUNED_HEAD_WEIGHT "heads.weight" /* [outputs, width] */
#define TUNED_HEAD_BIAS "heads.bias"

/* Starts as {0}. */
struct tuned_reader {
    struct tuned_file file;
    struct tokenizer *tokenizer;
    struct token_run opening, closing; /* they mark the rows that are pooled, unless all are */
    size_t room;                       /* for a state's tokens between those two */
    size_t second_segment;             /* how many of a sequence's last tokens are in it */
    struct arena arena;
};

bool tuned_reader_load(struct tuned_reader *out, const char *folder, const struct encoder *body,
                       struct error *err);
void tuned_reader_cleanup(struct tuned_reader *reader);

/* `limit` is as in tokenizer_encode(). */
bool tuned_reader_encode(const struct tuned_reader *reader, const struct content *state,
                         size_t limit, struct tokens *out, struct error *err);

/* The tokens around a window. */
static inline size_t tuned_overhead(const struct tuned_reader *reader)
{
    return reader->opening.count + reader->closing.count;
}

/* `segments` is room for one to a token. */
struct encoder_input tuned_input(const struct tuned_reader *reader, const struct batch *batch,
                                 uint32_t *segments);

/* Those of the body's states that stand for one span. */
struct mat tuned_span_states(const struct tuned_reader *reader, struct mat states,
                             const struct batch *batch, size_t span);

/* Scales their mean to length 1, and gives the length that it had. */
double tuned_make_unit(float *vector, size_t width);

/* NULL for a model of another family. */
const struct tuned_file *tuned_file_of(const struct model *model);
