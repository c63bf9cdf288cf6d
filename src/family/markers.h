/* For families that read an option's logit at a marker token. A sequence's output holds its
 * features, then a logit for each of its marks. */
#pragma once

#include "family/family.h"

/* Whether rounds are better than a crowded sequence. A score's levels mean little apart. */
static inline bool markers_suit_rounds(const struct question *question)
{
    return question->type == QUESTION_CHOICE && question->option_count > 2;
}

/* Hands the logits of a pass's marks, [marks, 1], to their sequences. */
static inline void markers_store_logits(const struct model *model, const struct batch *batch,
                                        const struct sequence *const *sequences, struct mat logits)
{
    for (size_t i = 0, first = 0; i < batch->span_count; i++) {
        size_t count = sequences[i]->mark_count;

        ops_fetch(model->pass, mat_of(sequences[i]->output + model->traits.feature_count, count, 1),
                  mat_rows(logits, first, count));
        first += count;
    }
}

/* Reads the features, and the logits of `count` marks from `first` on. */
static inline void markers_read(const struct model *model, const struct sequence *sequence,
                                size_t first, size_t count, struct reading *out)
{
    size_t feature_count = model->traits.feature_count;

    if (out->features)
        memcpy(out->features, sequence->output, feature_count * sizeof *out->features);
    memcpy(out->logits, sequence->output + feature_count + first, count * sizeof *out->logits);
}
