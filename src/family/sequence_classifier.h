/* What the NLI family and the classifier family share: a ForSequenceClassification model of
 * transformers, which gives a logit for each of its labels.
 *
 *     [CLS] STATE [SEP]    or    [CLS] STATE [SEP] SECOND TEXT [SEP]
 *
 * Its functions take a model whose `self` begins with a struct sequence_classifier. The features
 * are the pooled state, then the mean over the state of the values that the last layer attends to.
 */
#pragma once

#include "family/encoder_tokenizer.h"
#include "family/sequences.h"
#include "net/classifier_head.h"

struct sequence_classifier {
    struct encoder body;
    struct classifier_head head;
    struct encoder_tokens tokens;
    size_t label_count;
    const char **labels;
};

bool sequence_classifier_recognises(const struct model_files *files);

/* Sets the tokenizer, the limits and the traits, reading "max_tokens" from the settings. */
bool sequence_classifier_load(struct model *model, const struct model_files *files,
                              struct fields *settings, struct error *err);

/* These two are the family's own functions. */
bool sequence_classifier_warm(struct model *model, struct error *err);
void sequence_classifier_run(const struct model *model, const struct batch *batch,
                             const struct sequence *const *sequences);

/* The tokens of a sequence beside the state's. `second` is NULL for the state alone. */
size_t sequence_classifier_overhead(const struct model *model, const struct token_run *second);

/* Appends a sequence. Its output is the features, then a logit for each label. */
bool sequence_classifier_add(const struct model *model, struct window window,
                             const struct token_run *second, struct plan *plan, struct arena *arena,
                             struct error *err);

/* log(sum(exp(logit))) over the labels that are, or are not, `chosen`. */
double sequence_classifier_log_mass(const float *logits, size_t count, const bool *chosen,
                                    bool wanted);
