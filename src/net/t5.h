/* T5 (Raffel et al. 2020) and its gated variant, which Flan-T5 is: the encoder, and the first step
 * of the decoder. */
#pragma once

#include "net/encoder.h"

struct t5 {
    size_t width, wide, heads, head_size, vocabulary;
    size_t encoder_depth, decoder_depth;
    enum activation activation;
    bool gated;
    float epsilon;
    int32_t start_token, end_token;
    float output_scale;
    size_t decoder_values; /* in its matrices */

    struct encoder body;       /* the encoder's half */
    struct row_source outputs; /* [vocabulary, width] */
    struct relative positions;
    struct t5_encoder_layer *encoder;
    struct t5_decoder_layer *decoder;
    struct norm encoder_norm, decoder_norm;
};

bool t5_load(struct t5 *net, const json_t *config, struct loader *l, struct error *err);

/* For passes whose sequences each have at least `shortest` tokens. */
struct pass_limits t5_limits(const struct t5 *net, size_t shortest);

/* The encoder's states, [tokens, width]. */
struct mat t5_encode(struct pass *p, const struct t5 *net, const struct batch *batch);

/* The decoder's state after its start token, [spans, width]. A token's logit is output_scale
 * times the product of that state and the token's row of `outputs`. */
struct mat t5_first_step(struct pass *p, const struct t5 *net, const struct batch *batch,
                         struct mat encoded);
