/* What tells one decoder architecture from another, read from config.json or from a GGUF. */
#pragma once

#include "base/fields.h"
#include "ops/pass.h"
#include "weights/gguf.h"

enum { DECODER_MAX_DEPTH = 256, DECODER_MAX_HEAD = 512, DECODER_MAX_WIDTH = 16384 };

/* How a layer mixes its tokens. */
enum mixer { MIXER_FULL_ATTENTION, MIXER_WINDOW_ATTENTION, MIXER_CONVOLUTION };
enum { ATTENTION_KINDS = MIXER_CONVOLUTION };

enum decoder_architecture { LLAMA, MISTRAL, SMOLLM3, QWEN2, QWEN3, GEMMA3, GPT2, LFM2, LFM3 };

struct decoder_config {
    enum decoder_architecture architecture;
    bool from_gguf;
    size_t width, depth, heads, kv_heads, head_size;
    size_t context, window;
    size_t taps; /* of a convolution */
    enum mixer mixers[DECODER_MAX_DEPTH];
    bool unrotated[DECODER_MAX_DEPTH];
    float frequencies[ATTENTION_KINDS][DECODER_MAX_HEAD / 2];
    enum activation activation;
    float epsilon, attention_scale, embedding_scale;
    float logit_cap;     /* 0: none */
    bool head_norms;     /* of each head's query and key */
    bool post_norms;     /* of each block's output, before it joins the residual */
    bool head_gates;     /* a sigmoid for each head's output */
    bool untied;         /* the output matrix cannot be the embedding table */
    int32_t begin_token; /* -1: none */
};

/* Whether config.json is that of a text generator, be it one that we run or not. */
bool decoder_recognises(const json_t *config);

/* These refuse, by name, any architecture or switch that the decoder does not implement. */
bool decoder_config_from_json(struct decoder_config *c, const json_t *config, struct error *err);
bool decoder_config_from_gguf(struct decoder_config *c, const struct gguf *gguf, const char *path,
                              struct error *err);

/* For those two readers. With the sizes read, sets what the architecture implies. */
void decoder_config_derive(struct decoder_config *c, struct fields *f, const char *heads_key);

/* base^(-i / pairs) / slowdown, for each pair of a head. */
void decoder_config_rotate(struct decoder_config *c, enum mixer kind, double base, double slowdown);
