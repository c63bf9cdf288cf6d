/* What tells one decoder from another, read from config.json or from a GGUF. */
#pragma once

#include "base/fields.h"
#include "net/decoder_rotation.h"
#include "net/experts.h"
#include "ops/pass.h"
#include "weights/gguf.h"

enum { DECODER_MAX_DEPTH = 256, DECODER_MAX_WIDTH = 16384 };

/* How a layer mixes its tokens. */
enum mixer { MIXER_FULL_ATTENTION, MIXER_WINDOW_ATTENTION, MIXER_CONVOLUTION, MIXER_DELTA_RULE };
enum { ATTENTION_KINDS = MIXER_CONVOLUTION };

/* Each has a row in decoder_config.c. Where it differs from Llama, it also has one for its config's
 * keys in decoder_from_json.c, and one for how its weights are stored in decoder_load.c. */
enum decoder_architecture {
    LLAMA,
    MISTRAL,
    SMOLLM3,
    QWEN2,
    QWEN3,
    QWEN3_MOE,
    QWEN3_5,
    GEMMA3,
    GPT2,
    GPT_NEOX,
    GPT_J,
    GPT_OSS,
    OPT,
    FALCON,
    PHI,
    PHI3,
    STABLELM,
    LFM2,
    LFM3,
    DECODER_ARCHITECTURES,
};

/* What Llama does not have. */
struct decoder_switches {
    bool layer_norms;        /* with a bias, in place of RMSNorm */
    bool head_norms;         /* of each head's query and key */
    bool post_norms;         /* of each block's output, before it joins the residual */
    bool parallel_blocks;    /* the feed-forward block does not see what the mixer adds */
    bool shared_norm;        /* and it has no norm but the mixer's */
    bool plain_feed_forward; /* without a gate */
    bool learned_positions;  /* in place of a rotation */
    bool partial_rotation;   /* the config may leave the end of each head unturned */
    bool head_gates;         /* a sigmoid for each head's output */
    bool value_gates;        /* a sigmoid for each value in it */
    bool sinks;              /* as in struct attention */
    bool output_bias;
};

struct delta_shape {
    size_t heads, key_heads, key_size, value_size;
};

struct decoder_config {
    enum decoder_architecture architecture;
    struct decoder_switches has;
    bool from_gguf;
    bool headless;      /* a family reads the last state itself, and knows what attention sees */
    bool bidirectional; /* full attention sees all of its span; only such a family sets this */
    size_t width, depth, heads, kv_heads, head_size;
    size_t context, window;
    size_t first_position; /* the row of a learned table that a text starts at */
    size_t spare_layers;   /* after the last: they draft further tokens, and are not run */
    size_t taps;           /* of a convolution */
    struct delta_shape delta;
    enum mixer mixers[DECODER_MAX_DEPTH];
    bool unrotated[DECODER_MAX_DEPTH];
    struct experts_config experts;
    bool routed[DECODER_MAX_DEPTH]; /* it has experts in place of a feed-forward block */
    struct decoder_rotation rotations[ATTENTION_KINDS];
    enum activation activation;
    float epsilon, attention_scale, embedding_scale;
    float logit_cap;     /* 0: none */
    bool untied;         /* the output matrix cannot be the embedding table */
    int32_t begin_token; /* -1: none */
};

/* The columns of a delta layer's v, and of its q, k and v together. */
static inline size_t delta_values(struct delta_shape d)
{
    return d.heads * d.value_size;
}

static inline size_t delta_qkv(struct delta_shape d)
{
    return 2 * d.key_heads * d.key_size + delta_values(d);
}

/* Whether config.json is that of a text generator, be it one that we run or not. */
bool decoder_recognises(const json_t *config);

/* These refuse, by name, any architecture or switch that the decoder does not implement. */
bool decoder_config_from_json(struct decoder_config *c, const json_t *config, struct error *err);
bool decoder_config_from_gguf(struct decoder_config *c, const struct gguf *gguf, const char *path,
                              struct error *err);

/* The rest is for those two readers. */

bool decoder_config_knows(struct str model_type);

/* Sets the architecture that `key` names, with its switches. */
void decoder_config_choose(struct decoder_config *c, struct fields *f, const char *key);

/* With the sizes read, checks them and sets what follows from them. */
void decoder_config_derive(struct decoder_config *c, struct fields *f, const char *heads_key);

/* The same for the sizes of the delta layers. */
void decoder_config_check_delta(const struct decoder_config *c, struct fields *f,
                                const char *heads_key);

/* The pairs in the first `size` values of a head, which `key` says are turned. */
size_t decoder_config_pairs(const struct decoder_config *c, struct fields *f, const char *key,
                            size_t size);

/* Sets the rotations from the config.json of a text model. They may shorten its context. */
void decoder_rotations_from_json(struct decoder_config *c, struct fields *f);
