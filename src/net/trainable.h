/* An encoder that can be trained: tokens in, states out, and gradients back.
 *
 *     CLEANUP(trainable) struct trainable *t = trainable_open(folder, engine, &options, err);
 *     struct trained_tensors groups[] = {trainable_tensors(t), heads};
 *
 *     trainable_forward(t, (struct encoder_input){&batch, MARKED_ROWS}, seed, &states, err);
 *     ... the heads turn the states into a loss, and into its gradient ...
 *     trainable_backward(t, gradient);
 *     adamw_step(engine, &settings, groups, 2);
 *
 * It has its own copy of the weights, so a model that was loaded from the same folder stays as it
 * is. The embeddings are always frozen: those of tokens, positions, segments and distances, and
 * their norms. The same calls give the same bits on one kind of CPU, whatever the number of
 * threads. Only opening allocates. */
#pragma once

#include "net/encoder.h"
#include "ops/adamw.h"

struct trainable_options {
    /* In one batch, at most. Memory grows with it, and speed hardly does beyond 500 to 1,000, so
     * give a large step as several batches. */
    size_t tokens;
    size_t frozen_layers;     /* from the bottom; fewer than the model has */
    enum precision precision; /* of products: f32, or int16, which is engine_default_precision() */
    float dropout;            /* of the trained layers' input and blocks' outputs; 0: none */

    /* For a body that its folder's config.json does not describe, as Laya's; else it may be NULL.
     */
    const json_t *config;
    const char *prefix; /* of its tensors' names */
};

/* The bytes that trainable_open() and training will take, found without reading the weights. */
bool trainable_memory(const char *folder, struct engine *engine,
                      const struct trainable_options *options, size_t *bytes, struct error *err);

/* From a folder with config.json and safetensors, of any type in net/architectures.h. */
struct trainable *trainable_open(const char *folder, struct engine *engine,
                                 const struct trainable_options *options, struct error *err);
void trainable_destroy(struct trainable *t);
DEFINE_CLEANUP(trainable)

/* For its shape, its longest sequence and its prefix. */
const struct encoder *trainable_encoder(const struct trainable *t);

/* The folder's tensors. Those that trainable_tensors() does not name are frozen, or a head's. */
const struct checkpoint *trainable_checkpoint(const struct trainable *t);

/* What is trained, with the checkpoint's full names, shapes and layouts. Matrices decay, and
 * vectors do not. The caller may change the arrays and the settings, as to resume or to go back
 * to an earlier step, at any time but between a forward pass and its backward pass. */
struct trained_tensors trainable_tensors(const struct trainable *t);

/* Gives the final states, a row for each token or for each mark, valid until the next forward pass.
 * Spans are not empty and have no parents, and there are no more marks than tokens. `seed` chooses
 * what is dropped: give each batch another. It fails if the batch or a sequence is too long, or a
 * token is not in the vocabulary. */
bool trainable_forward(struct trainable *t, struct encoder_input input, uint64_t seed,
                       struct mat *states, struct error *err);

/* The same without dropout, for rows that are only judged. No backward pass may follow. */
bool trainable_infer(struct trainable *t, struct encoder_input input, struct mat *states,
                     struct error *err);

/* Adds to each tensor's gradient, given the loss's gradient by the states of the latest
 * trainable_forward(), whose input must still be valid. Once for each forward pass. */
void trainable_backward(struct trainable *t, struct mat gradient);
