/* Loads a model of whichever family its files show, and runs its sequences. */
#pragma once

#include "family/family.h"

struct model_options {
    struct engine *engine;
    enum precision precision;
    const char *cache_dir;  /* for prepared weights; NULL for none */
    const json_t *settings; /* the family's; may be NULL */
};

struct model *model_load(const char *path, const struct model_options *options, struct error *err);
void model_destroy(struct model *model);
DEFINE_CLEANUP(model)

/* As model_load(), but stops before the weights are prepared. The result can be measured, with
 * loader_totals() and its limits, but not run. */
struct model *model_inspect(const char *path, const struct model_options *options,
                            struct error *err);

/* Packs sequences, of at most model->limits.tokens in all, and runs them as one pass. Each one's
 * parent must be earlier in the list. One thread at a time for each engine. */
void model_run(const struct model *model, const struct sequence *const *sequences, size_t count);
