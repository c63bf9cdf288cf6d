/* A pre-norm causal decoder, for prefill only: Llama and its kin, Gemma 3, GPT-2, and the LFM
 * hybrids, which mix tokens by a short convolution in most layers. */
#pragma once

#include "net/decoder_config.h"
#include "ops/convolution.h"
#include "weights/loader.h"

struct decoder_layer {
    struct norm mixer_norm, post_mixer_norm;
    struct linear in; /* q, k, v and any head gates; or a convolution's b, c and x */
    struct norm query_norm, key_norm;
    struct convolution convolution;
    struct linear out;

    struct norm feed_norm, post_feed_norm;
    struct linear up; /* with its gate stacked above it, except in GPT-2 */
    struct linear down;
};

struct decoder {
    struct decoder_config config;
    size_t vocabulary, wide;
    struct row_source embeddings;
    struct row_source positions; /* GPT-2's */
    struct decoder_layer *layers;
    struct norm final_norm;
    struct linear output;
};

/* From a GGUF's metadata if the checkpoint is one, and else from `config`. */
bool decoder_load(struct decoder *net, const struct checkpoint *checkpoint, const json_t *config,
                  struct loader *l, struct error *err);

struct pass_limits decoder_limits(const struct decoder *net);

struct decoder_states {
    struct mat middle; /* [tokens, width], normalised, at two thirds of the depth */
    struct mat last;   /* [marks, width], normalised */
};

struct decoder_states decoder_run(struct pass *p, const struct decoder *net,
                                  const struct batch *batch);

/* The next token's logits, [rows, vocabulary], from some rows of `last`. */
void decoder_predict(struct pass *p, struct mat logits, const struct decoder *net, struct mat last);
