#include "net/decoder_config.h"

#include <math.h>

void decoder_config_derive(struct decoder_config *c, struct fields *f, const char *heads_key)
{
    enum decoder_architecture architecture = c->architecture;

    if (c->heads % c->kv_heads != 0)
        field_reject(f, heads_key, "must be a multiple of the %zu key heads", c->kv_heads);
    if (c->head_size < 2 || c->head_size > DECODER_MAX_HEAD || c->head_size % 2 != 0) {
        field_reject(f, heads_key, "gives heads of size %zu, which is not an even number up to %d",
                     c->head_size, DECODER_MAX_HEAD);
        c->head_size = 2;
    }
    c->activation = architecture == GEMMA3 || architecture == GPT2 ? ACT_GELU_TANH : ACT_SILU;
    c->attention_scale = 1 / sqrtf((float)c->head_size);
    c->embedding_scale = architecture == GEMMA3 ? sqrtf((float)c->width) : 1;
    c->head_norms = architecture == QWEN3 || architecture == GEMMA3 || architecture == LFM2 ||
                    architecture == LFM3;
    c->post_norms = architecture == GEMMA3 || architecture == LFM3;
    c->head_gates = architecture == LFM3;
    for (size_t i = 0; i < c->depth; i++)
        c->unrotated[i] = architecture == GPT2 || (architecture == SMOLLM3 && i % 4 == 3);
}

void decoder_config_rotate(struct decoder_config *c, enum mixer kind, double base, double slowdown)
{
    size_t pairs = c->head_size / 2;

    for (size_t i = 0; i < pairs; i++)
        c->frequencies[kind][i] = (float)(pow(base, -(double)i / (double)pairs) / slowdown);
}
