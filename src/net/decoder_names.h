/* Finds a decoder's modules, under whichever names its architecture and file format use. */
#pragma once

#include "net/decoder_config.h"
#include "weights/loader.h"

enum role {
    ROLE_NONE,
    ROLE_EMBEDDINGS,
    ROLE_POSITIONS,
    ROLE_FINAL_NORM,
    ROLE_LFM2_FINAL_NORM,
    ROLE_OUTPUT,

    ROLE_MIXER_NORM,
    ROLE_FALCON_MIXER_NORM,
    ROLE_POST_MIXER_NORM,
    ROLE_QKV,
    ROLE_QUERY,
    ROLE_KEY,
    ROLE_VALUE,
    ROLE_HEAD_GATES,
    ROLE_QUERY_NORM,
    ROLE_KEY_NORM,
    ROLE_ATTENTION_OUT,
    ROLE_CONVOLUTION_IN,
    ROLE_CONVOLUTION,
    ROLE_CONVOLUTION_OUT,
    ROLE_DELTA_QKV,
    ROLE_DELTA_GATES,
    ROLE_DELTA_B,
    ROLE_DELTA_A,
    ROLE_DELTA_CONVOLUTION,
    ROLE_DELTA_NORM,
    ROLE_DELTA_OUT,

    ROLE_FEED_NORM,
    ROLE_GEMMA_FEED_NORM,
    ROLE_FALCON_FEED_NORM,
    ROLE_POST_FEED_NORM,
    ROLE_GATE,
    ROLE_UP,
    ROLE_DOWN,
};

struct module_finder {
    struct loader *l;
    const struct decoder_config *c;
    const char *prefix; /* of all but the output matrix */
    const char *layers; /* what follows it in a layer's names */
    size_t layer;       /* the one entered last */
};

struct module {
    const char *name;
    char weight[64], bias[64];
    const struct tensor *tensor; /* its weight, or NULL */
    bool has_bias;
};

struct module_finder decoder_finder(struct loader *l, const struct decoder_config *c);

/* Sets the loader's scope. */
void decoder_enter_layer(struct module_finder *s, size_t layer);

/* Within the loader's scope. One that is missing has its most common name, for the error. */
struct module decoder_find(const struct module_finder *s, enum role role);

/* Refuses a GGUF with a tensor that was not loaded: llama.cpp applies a head, a scale or a bias if
 * it is there, so each is a switch. */
bool decoder_check_all_loaded(const struct decoder_config *c, const struct checkpoint *checkpoint,
                              struct error *err);
