/* Loads a model of whichever family its files show. */
#pragma once

#include "family/family.h"

struct model_options {
    struct engine *engine;
    enum precision precision;
    const char *cache_dir;  /* for prepared weights; NULL for none */
    const json_t *settings; /* the family's; may be NULL */
    bool is_auto;           /* the precision is int16, and a model without experts gets an `int8` */
    bool allows_drift;      /* it is that `int8`, so it need not keep int8's promise */
    uint64_t expert_budget; /* the bytes that its experts may take; 0: no bound */
    struct gpu *gpu;        /* NULL for the CPU */
    bool allows_bare_encoder; /* which cannot run, so never for model_load() */
};

/* What users may name: the precisions, then "auto", then NULL. */
extern const char *const model_precision_names[];

/* With one of those names, or NULL for the engine's default. */
struct model_options model_options_for(struct engine *engine, const char *precision);

/* As that, on a device of ops/devices.h. On a GPU the default, and auto, is f16. */
bool model_options_on(struct model_options *out, struct engine *engine, const char *device,
                      const char *precision, struct error *err);

const char *model_precision_name(const struct model_options *options);

/* Those of an auto model's `int8`. */
struct model_options model_options_int8(const struct model_options *options);

struct model *model_load(const char *path, const struct model_options *options, struct error *err);
void model_destroy(struct model *model);
DEFINE_CLEANUP(model)

/* As model_load(), but stops before the weights are prepared. The result can be measured, with
 * loader_totals() and its limits, but not run. */
struct model *model_inspect(const char *path, const struct model_options *options,
                            struct error *err);

/* Refuses, by name, a model that could not be loaded, before its weights are downloaded. `path` is
 * a folder with all of the model's small files, or a file with the first MODEL_GGUF_HEADER_BYTES of
 * a GGUF or of one of its parts. `options` need no engine. True is no promise: tensors can still be
 * missing, and a header that is longer than the bytes given is not judged. */
bool model_check_supported(const char *path, const struct model_options *options,
                           struct error *err);
enum { MODEL_GGUF_HEADER_BYTES = 16 << 20 };

/* For a reload: whether loading its path again would give the same model. False too once it is no
 * longer intact. Safe beside a pass. */
bool model_is_unchanged(const struct model *model, const char *cache_dir);

/* Fails, from then on, if a mapped weights or prepared file was truncated or overwritten where it
 * lies, or its GPU has failed; the last pass's results are then worthless. Costs an fstat() for
 * each file. */
bool model_check_intact(const struct model *model, struct error *err);
