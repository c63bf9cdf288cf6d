/* The body of a bidirectional encoder, whatever its architecture: tokens in, states out.
 *
 *     encoder_load(&body, &encoder_bert, "bert.", &config, loader, &limits);
 *     struct activations a = encoder_forward(p, &body, (struct encoder_input){batch});
 *
 * A head, such as net/scorer.h, goes on from the activations and lists its own parameters. */
#pragma once

#include "base/fields.h"
#include "net/activations.h"
#include "net/parameters.h"
#include "net/tape.h"

/* The most tokens that an encoder is given at once. Attention's cost grows with their square. */
enum { LONGEST_ENCODER_PATH = 8192 };

struct encoder {
    const struct architecture *architecture;
    void *self; /* the architecture's own */
    struct encoder_shape shape;
    size_t longest; /* tokens in a sequence, at most */
    struct row_source words;
    struct parameters parameters;
};

struct encoder_input {
    const struct batch *batch;
    enum output_rows output;
    const uint32_t *segments; /* [tokens]: 0, or 1 in a pair's second text; NULL for all 0 */
};

struct architecture {
    const char *model_type; /* as config.json has it */
    const char *words;      /* the name of the token embeddings */
    size_t self_size;

    /* The shape and the token embeddings are already loaded. */
    void (*load)(struct encoder *body, struct fields *config, struct pass_limits *limits);
    void (*warm)(struct pass *p, const struct encoder *body, size_t pass_rows); /* optional */
    struct activations (*forward)(struct pass *p, const struct encoder *body,
                                  struct encoder_input input);

    /* For net/trainable.h: a forward pass that keeps its rows, and the way back from the gradient
     * by its result. Each in net/architectures.h has them. */
    struct mat (*train)(struct tape *t, const struct encoder *body, struct encoder_input input);
    void (*backward)(struct tape *t, const struct encoder *body, struct mat d);
    bool is_gated; /* so its feed-forward block keeps twice the columns */
};

extern const struct architecture encoder_bert, encoder_roberta, encoder_xlm_roberta, encoder_mpnet,
    encoder_deberta, encoder_modernbert;

/* Lists the tensors under `prefix`, and raises the limits to hold a pass. */
bool encoder_load(struct encoder *body, const struct architecture *architecture, const char *prefix,
                  struct fields *config, struct loader *l, struct pass_limits *limits);

/* Computes what no input changes, once the weights are prepared, in passes of `pass_rows`. */
void encoder_warm(struct pass *p, const struct encoder *body, size_t pass_rows);

/* The final states are in the result's x. */
struct activations encoder_forward(struct pass *p, const struct encoder *body,
                                   struct encoder_input input);

/* The rows that a layer must compute. */
static inline enum output_rows encoder_layer_rows(const struct encoder *body, size_t layer,
                                                  struct encoder_input input)
{
    return layer + 1 == body->shape.layers ? input.output : ALL_ROWS;
}

/* Each token's position in its sequence, counted from `first`. It takes a float for each token. */
const int32_t *encoder_position_ids(struct pass *p, const struct batch *batch, size_t first);

/* Rejects the keys with which transformers changes a model of any architecture. */
void encoder_refuse_changed_model(struct fields *config);

/* An activation by its name in transformers; GELU if the key is absent. */
enum activation encoder_activation_read(struct fields *config, const char *key);

/* Rejects a switch that is not as `implemented`. Upstream takes a missing one as `absent`. */
void encoder_require_switch(struct fields *config, const char *key, bool implemented, bool absent);
