/* The decoder's architectures. */
#include "net/decoder_config.h"

#include <math.h>

static const struct architecture {
    const char *model_type, *gguf_name; /* in a GGUF, Mistral is a Llama, and there is no OPT */
    enum activation activation;
    struct decoder_switches has; /* unless its config says otherwise */
} architectures[DECODER_ARCHITECTURES] = {
    /* clang-format off */
    [LLAMA]    = {"llama",        "llama",    ACT_SILU},
    [MISTRAL]  = {"mistral",      NULL,       ACT_SILU},
    [SMOLLM3]  = {"smollm3",      "smollm3",  ACT_SILU},
    [QWEN2]    = {"qwen2",        "qwen2",    ACT_SILU},
    [QWEN3]    = {"qwen3",        "qwen3",    ACT_SILU, {.head_norms = true}},
    [QWEN3_MOE] = {"qwen3_moe",   "qwen3moe", ACT_SILU, {.head_norms = true}},
    [QWEN3_5]  = {"qwen3_5_text", "qwen35",   ACT_SILU,
                  {.head_norms = true, .partial_rotation = true, .value_gates = true}},
    [GEMMA3]   = {"gemma3_text",  "gemma3",   ACT_GELU_TANH,
                  {.head_norms = true, .post_norms = true}},
    [GPT2]     = {"gpt2",         "gpt2",     ACT_GELU_TANH,
                  {.layer_norms = true, .plain_feed_forward = true, .learned_positions = true}},
    [GPT_NEOX] = {"gpt_neox",     "gptneox",  ACT_GELU,
                  {.layer_norms = true, .plain_feed_forward = true, .partial_rotation = true,
                   .parallel_blocks = true}},
    [GPT_J]    = {"gptj",         "gptj",     ACT_GELU_TANH,
                  {.layer_norms = true, .plain_feed_forward = true, .partial_rotation = true,
                   .parallel_blocks = true, .shared_norm = true, .output_bias = true}},
    [GPT_OSS]  = {"gpt_oss",      "gpt-oss",  ACT_SILU, {.sinks = true}},
    [OPT]      = {"opt",          NULL,       ACT_RELU,
                  {.layer_norms = true, .plain_feed_forward = true, .learned_positions = true}},
    [FALCON]   = {"falcon",       "falcon",   ACT_GELU,
                  {.layer_norms = true, .plain_feed_forward = true, .parallel_blocks = true}},
    [PHI]      = {"phi",          "phi2",     ACT_GELU_TANH,
                  {.layer_norms = true, .plain_feed_forward = true, .partial_rotation = true,
                   .parallel_blocks = true, .shared_norm = true, .output_bias = true}},
    [PHI3]     = {"phi3",         "phi3",     ACT_SILU, {.partial_rotation = true}},
    [STABLELM] = {"stablelm",     "stablelm", ACT_SILU,
                  {.layer_norms = true, .partial_rotation = true}},
    [LFM2]     = {"lfm2",         "lfm2",     ACT_SILU, {.head_norms = true}},
    [LFM3]     = {"lfm3",         "lfm3",     ACT_SILU,
                  {.head_norms = true, .post_norms = true, .head_gates = true}},
    /* clang-format on */
};

bool decoder_config_knows(struct str model_type)
{
    for (size_t i = 0; i < DECODER_ARCHITECTURES; i++)
        if (str_is(model_type, architectures[i].model_type))
            return true;
    return false;
}

void decoder_config_choose(struct decoder_config *c, struct fields *f, const char *key)
{
    const char *names[DECODER_ARCHITECTURES + 1] = {0};
    enum decoder_architecture named[DECODER_ARCHITECTURES] = {0};

    for (size_t i = 0, count = 0; i < DECODER_ARCHITECTURES; i++) {
        names[count] = c->from_gguf ? architectures[i].gguf_name : architectures[i].model_type;
        if (names[count])
            named[count++] = (enum decoder_architecture)i;
    }
    field_string(f, key);
    c->architecture = named[field_choice_or(f, key, names, 0)];
    c->activation = architectures[c->architecture].activation;
    c->has = architectures[c->architecture].has;
}

void decoder_config_derive(struct decoder_config *c, struct fields *f, const char *heads_key)
{
    if (c->heads % c->kv_heads != 0)
        field_reject(f, heads_key, "must be a multiple of the %zu key heads", c->kv_heads);
    if (c->head_size < 2 || c->head_size > DECODER_MAX_HEAD || c->head_size % 2 != 0) {
        field_reject(f, heads_key, "gives heads of size %zu, which is not an even number up to %d",
                     c->head_size, DECODER_MAX_HEAD);
        c->head_size = 2;
    }
    c->attention_scale = 1 / sqrtf((float)c->head_size);
    c->embedding_scale = c->architecture == GEMMA3 ? sqrtf((float)c->width) : 1;
    c->first_position = c->architecture == OPT ? 2 : 0;
    for (size_t i = 0; i < c->depth; i++)
        c->unrotated[i] = c->has.learned_positions || (c->architecture == SMOLLM3 && i % 4 == 3);
}

void decoder_config_check_delta(const struct decoder_config *c, struct fields *f,
                                const char *heads_key)
{
    if (c->delta.heads % c->delta.key_heads != 0)
        field_reject(f, heads_key, "must be a multiple of the %zu key heads", c->delta.key_heads);
}

size_t decoder_config_pairs(const struct decoder_config *c, struct fields *f, const char *key,
                            size_t size)
{
    if (size != c->head_size && !c->has.partial_rotation)
        field_reject(f, key, "turns only a part of each head, which this architecture does not do");
    else if (size < 2 || size > c->head_size || size % 2 != 0)
        field_reject(f, key, "turns %zu values of each head, which is not an even number up to %zu",
                     size, c->head_size);
    else
        return size / 2;
    return 1;
}
