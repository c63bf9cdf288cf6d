/* A pre-norm decoder, for prefill only. decoder_config.c lists its architectures. In most layers of
 * the hybrids, a short convolution or the delta rule mixes the tokens in place of attention. */
#pragma once

#include "net/decoder_config.h"
#include "ops/convolution.h"
#include "weights/loader.h"

struct decoder_layer {
    struct norm mixer_norm, post_mixer_norm;
    struct linear in; /* its outputs are listed at each mixer in decoder.c */
    struct norm query_norm, key_norm, value_norm;
    const float *sinks;
    struct convolution convolution;
    const float *log_decay, *a_bias; /* as in struct delta_rule */
    struct linear out;

    struct norm feed_norm, post_feed_norm;
    struct linear up; /* with any gate stacked above it */
    struct linear down;
    struct experts_block experts; /* in place of those two, if the layer is routed */
};

struct decoder {
    struct decoder_config config;
    size_t vocabulary, wide;
    struct row_source embeddings;
    struct row_source positions; /* if they are learned */
    struct decoder_layer *layers;
    struct norm final_norm;
    struct linear output;
    struct expert_cache *experts; /* or NULL */
};

/* From a GGUF's metadata if the checkpoint is one, and else from `config`. */
bool decoder_load(struct decoder *net, const struct checkpoint *checkpoint, const json_t *config,
                  struct loader *l, struct error *err);

/* The same without the output matrix, for a family that reads the last state itself. Such a family
 * may then set the config's `bidirectional`, if its sequences have no parents. */
bool decoder_load_trunk(struct decoder *net, const struct checkpoint *checkpoint,
                        const json_t *config, struct loader *l, struct error *err);

struct pass_limits decoder_limits(const struct decoder *net);

struct decoder_states {
    struct mat middle; /* [tokens, width], normalised, at two thirds of the depth */
    struct mat last;   /* [marks, width], normalised */
};

struct decoder_states decoder_run(struct pass *p, const struct decoder *net,
                                  const struct batch *batch);

/* The next token's logits, [rows, vocabulary], from some rows of `last`. */
void decoder_predict(struct pass *p, struct mat logits, const struct decoder *net, struct mat last);
