#include "family/model.h"

#include "base/file.h"
#include "base/numbers.h"
#include "family/config_file.h"
#include "family/int8_drift.h"
#include "family/model_run.h"
#include "family/sample_pass.h"
#include "ops/devices.h"
#include "weights/gguf.h"

/* A pass holds at least this many tokens, and always the longest sequence. */
enum { PASS_TOKENS = 2048 };

/* Every pass reads and decodes nearly all the experts, for however few tokens. */
enum { EXPERT_PASS_TOKENS = 8192 };

enum { BALANCING_TOKENS = 200 };

const char *const model_precision_names[] = {"f32", "int16", "int8", "f16", "auto", NULL};

struct model_options model_options_for(struct engine *engine, const char *precision)
{
    struct model_options options = {engine, engine_default_precision(engine)};

    options.is_auto = precision && strcmp(precision, "auto") == 0;
    precision_from_name(options.is_auto ? "int16" : precision, &options.precision);
    return options;
}

bool model_options_on(struct model_options *out, struct engine *engine, const char *device,
                      const char *precision, struct error *err)
{
    *out = model_options_for(engine, precision);
    if (!device_find(&out->gpu, engine, device, err))
        return false;
    if (out->gpu && (!precision || out->is_auto)) {
        out->precision = PRECISION_F16;
        out->is_auto = false;
    }
    return device_check_precision(out->gpu, out->precision, err);
}

const char *model_precision_name(const struct model_options *options)
{
    return options->is_auto ? "auto" : precision_names[options->precision];
}

struct model_options model_options_int8(const struct model_options *options)
{
    struct model_options int8 = *options;

    int8.precision = PRECISION_INT8;
    int8.is_auto = false;
    int8.allows_drift = true;
    return int8;
}

/* The wording is the one setting that every family has, so the family sees only the others. */
static bool load_family(struct model *m, struct model_files files, struct error *err)
{
    if (!wordings_load(&m->wordings, m->family->name, files.settings, err))
        return false;

    CLEANUP(json) json_t *others = json_object();

    if (!others || (files.settings && json_object_update(others, (json_t *)files.settings) != 0))
        return fail(err, ERR_MEMORY, "out of memory");
    json_object_del(others, "wording");
    files.settings = others;
    if (!m->family->load(m, &files, err) || !loader_check(m->loader, err))
        return false;
    m->traits.wordings = m->wordings.names;
    m->traits.default_wording = m->wordings.default_index;
    return true;
}

/* `searches` gets the number of tensors that were looked for in vain in a checkpoint without any,
 * and whose absence may be the cause of a failure. */
static bool read_files(struct model *m, const char *path, const struct model_options *options,
                       size_t *searches, struct error *err)
{
    CLEANUP(json) json_t *config = NULL;
    CLEANUP(json) json_t *modules = NULL;
    CLEANUP(json) json_t *adapter = NULL;

    if (!config_file_read_json(path, "config.json", &config, err) ||
        !config_file_read_json(path, "modules.json", &modules, err) ||
        !config_file_read_json(path, "adapter_config.json", &adapter, err))
        return false;
    if (adapter)
        return fail(err, ERR_MODEL,
                    "%s: the adapter of adapter_config.json would not be applied; merge it with "
                    "PEFT's merge_and_unload()",
                    path);

    struct model_files files = {path, m->checkpoint, config, modules, options->settings};

    m->family = family_recognise(&files, err);
    if (m->family == &family_bare_encoder && !options->allows_bare_encoder)
        return fail(err, ERR_MODEL,
                    "%s: a bare %s encoder answers nothing until `umpire tune` trains it; an "
                    "embedding model needs the modules.json of sentence-transformers",
                    path, json_string_value(json_object_get(config, "model_type")));

    /* Only Laya is recognised by its tensors, and it takes nothing from the files above. */
    CLEANUP(mem) char *laya_config = mem_printf(err, "%s/rl_agent_config.json", path);

    if (!laya_config)
        return false;

    size_t idle = file_exists(laya_config) ? 0 : checkpoint_searches(m->checkpoint);

    if (m->family == &family_laya)
        file_record_cleanup(&m->files);
    if (m->family)
        m->loader = loader_create(m->checkpoint, options->engine, options->precision, err);
    if (m->loader && options->allows_drift)
        loader_allow_drift(m->loader);
    if (m->loader && options->gpu)
        loader_use_gpu(m->loader);

    bool ok = m->family && m->loader && load_family(m, files, err);

    *searches = checkpoint_searches(m->checkpoint) - idle;
    return ok;
}

struct model *model_inspect(const char *path, const struct model_options *options,
                            struct error *err)
{
    CLEANUP(model) struct model *m = mem_alloc(1, sizeof *m, err);

    if (!m)
        return NULL;
    m->precision = options->precision;
    m->gpu = options->gpu;
    m->checkpoint = checkpoint_open(path, err);
    if (!m->checkpoint)
        return NULL;
    file_record_use(&m->files);

    bool loaded = read_files(m, path, options, &(size_t){0}, err);
    const struct gguf *gguf = checkpoint_gguf(m->checkpoint);

    file_record_use(NULL);
    if (!loaded || !file_record_digest(&m->files, path, gguf ? gguf_metadata_bytes(gguf) : STR(""),
                                       &m->files_digest, err))
        return NULL;
    if (m->gpu && pass_gpu_lacks(&m->limits))
        return fail(err, ERR_MODEL, "%s: a GPU cannot run its %s; use --device cpu", path,
                    pass_gpu_lacks(&m->limits));
    m->traits.has_experts = loader_experts(m->loader);
    m->limits.tokens =
        max_size(m->traits.has_experts ? EXPERT_PASS_TOKENS : PASS_TOKENS, m->traits.longest_path);
    m->limits.widest_input =
        max_size(m->limits.widest_input, loader_totals(m->loader).widest_input);
    return TAKE(m);
}

/* Loads the model without tensors. What goes wrong before one is asked for would with them too. */
bool model_check_supported(const char *path, const struct model_options *options, struct error *err)
{
    CLEANUP(model) struct model *m = mem_alloc(1, sizeof *m, err);

    if (!m)
        return false;
    m->checkpoint = checkpoint_open_empty(path, err);
    if (!m->checkpoint)
        return false;

    const struct gguf *gguf = checkpoint_gguf(m->checkpoint);
    size_t searches = 0;
    bool tells_nothing =
        gguf ? json_integer_value(json_object_get(gguf_metadata(gguf), "split.no")) > 0
             : !folder_exists(path);

    return tells_nothing || read_files(m, path, options, &searches, err) || searches > 0;
}

static bool warm(struct model *m, struct error *err)
{
    return !m->family->warm || m->family->warm(m, err);
}

struct balancing {
    struct model *model;
    struct sample_pass sample;
};

static bool run_sample(void *context, struct error *err)
{
    const struct balancing *p = context;

    if (!warm(p->model, err))
        return false;
    pass_rehearse(p->model->pass, true);
    model_run(p->model, p->sample.sequences, p->sample.sequence_count);
    pass_rehearse(p->model->pass, false);
    return true;
}

static bool prepare_weights(struct model *m, const char *cache_dir, struct error *err)
{
    if (m->gpu)
        return loader_send(m->loader, m->pass, err);
    if (m->precision == PRECISION_F32 || loader_totals(m->loader).prepared_bytes == 0)
        return loader_finish(m->loader, cache_dir, &m->weights_digest, NULL, err);

    CLEANUP(arena) struct arena arena = {0};
    struct balancing balancing = {m};
    struct balancing_pass pass = {run_sample, &balancing};

    return sample_pass_plan(&balancing.sample, m, BALANCING_TOKENS, &arena, err) &&
           sample_pass_digest(&balancing.sample, &pass.input, err) &&
           loader_finish(m->loader, cache_dir, &m->weights_digest, &pass, err);
}

/* What is too large for a GPU shows in any pass, and is then an error at load. */
static bool try_short_pass(const struct model *m, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct sample_pass sample;

    if (!sample_pass_plan(&sample, m, 1, &arena, err))
        return false;
    model_run(m, sample.sequences, sample.sequence_count);
    return true;
}

static bool load_int8(struct model *m, const char *path, const struct model_options *options,
                      struct error *err)
{
    struct model_options int8 = model_options_int8(options);

    return (m->int8 = model_load(path, &int8, err)) &&
           (m->int8_drift = int8_drift_measure(m, options->cache_dir, err));
}

struct model *model_load(const char *path, const struct model_options *options, struct error *err)
{
    CLEANUP(model) struct model *m = model_inspect(path, options, err);

    if (!m || !model_reserve_packing(m, err) ||
        !checkpoint_digest(m->checkpoint, options->cache_dir, &m->weights_digest, err) ||
        (m->traits.has_experts &&
         !expert_cache_open(loader_experts(m->loader), options->expert_budget, err)))
        return NULL;
    m->pass = pass_create_on(options->gpu, options->engine, &m->limits, err);
    if (!m->pass || !prepare_weights(m, options->cache_dir, err) || !warm(m, err) ||
        (m->gpu && !try_short_pass(m, err)) ||
        (options->is_auto && !m->traits.has_experts && !load_int8(m, path, options, err)) ||
        !model_check_intact(m, err))
        return NULL;
    return TAKE(m);
}

bool model_check_intact(const struct model *model, struct error *err)
{
    return loader_check_intact(model->loader, err) && pass_check(model->pass, err) &&
           (!model->int8 || model_check_intact(model->int8, err));
}

bool model_is_unchanged(const struct model *model, const char *cache_dir)
{
    struct error ignored; /* loading afresh will report it */
    CLEANUP(checkpoint)
    struct checkpoint *now = checkpoint_open(checkpoint_path(model->checkpoint), &ignored);
    struct digest digest;

    return now && file_record_is_unchanged(&model->files) && model_check_intact(model, &ignored) &&
           checkpoint_digest(now, cache_dir, &digest, &ignored) &&
           strcmp(digest.hex, model->weights_digest.hex) == 0;
}

void model_destroy(struct model *model)
{
    if (!model)
        return;
    if (model->self && model->family->unload)
        model->family->unload(model);
    model_destroy(model->int8);
    mem_free(model->int8_drift);
    pass_destroy(model->pass);
    tokenizer_destroy(model->tokenizer);
    loader_destroy(model->loader);
    checkpoint_destroy(model->checkpoint);
    file_record_cleanup(&model->files);
    wordings_cleanup(&model->wordings);
    mem_free(model);
}
