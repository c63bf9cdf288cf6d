#include "base/buffer.h"
#include "base/host.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/plan_experts.h"
#include "cli/terminal.h"
#include "family/sample_pass.h"
#include "hub/places.h"
#include "ops/devices.h"
#include "roster/footprint.h"
#include "roster/member.h"
#include "roster/selection.h"

enum { DAEMON_BYTES = 4000000 }; /* its threads, and the parts of libraries that only it uses */

static const size_t sample_tokens[] = {40, 160, 400};

struct model_plan {
    const struct model_spec *spec;
    struct located found;
    struct model_options options;
    struct model *inspected; /* NULL if it is not downloaded */
    struct footprint footprint;
    struct {
        size_t tokens;
        double seconds;
    } timings[COUNT_OF(sample_tokens)];
    size_t timing_count;
    struct expert_timing expert_timing;
    json_t *settings, *warnings;
};

struct host_plan {
    struct selection selection;
    struct engine *engine;
    const char *cache_dir;
    struct headroom room;
    struct model_plan *models;
    struct footprint total;
    uint64_t program; /* its own memory, within the total */
};

static void host_plan_cleanup(struct host_plan *plan)
{
    for (size_t i = 0; plan->models && i < plan->selection.count; i++) {
        model_destroy(plan->models[i].inspected);
        json_decref(plan->models[i].settings);
        json_decref(plan->models[i].warnings);
    }
    engine_destroy(plan->engine);
    selection_cleanup(&plan->selection);
}

static bool size_up(struct host_plan *plan, struct model_plan *m, struct error *err)
{
    struct selection *s = &plan->selection;

    if (!hub_find(m->spec->source, &s->hub, &m->found, &s->arena, err))
        return false;

    const struct catalogue_entry *entry = m->found.entry;
    uint64_t promised = footprint_usual(&plan->total) - plan->program;

    m->settings = member_settings(m->spec, entry, err);
    if (!m->settings ||
        !model_options_on(&m->options, plan->engine, m->spec->device, m->spec->precision, err))
        return false;
    m->options.cache_dir = plan->cache_dir;
    m->options.settings = m->settings;
    m->options.expert_budget = s->options.expert_cache_mb * MEGABYTE;
    if (m->found.path) {
        m->inspected = footprint_inspect(&m->footprint, m->found.path, &m->options, promised, err);
        m->options.expert_budget = m->footprint.expert_budget;
        return m->inspected;
    }
    if (!entry)
        return fail(err, ERR_MODEL,
                    "%s is not here, and its size is not known; run `umpire pull %s` first",
                    m->spec->name, m->spec->source);
    m->footprint = footprint_guess(entry, &m->options, promised, false);
    return true;
}

static bool warn(struct model_plan *m, struct buffer *text, struct error *err)
{
    bool ok =
        buffer_check(text, err) &&
        (text->length == 0 || json_array_append_new(m->warnings, json_string(text->data)) == 0 ||
         fail(err, ERR_MEMORY, "out of memory"));

    buffer_clear(text);
    return ok;
}

/* What its GPU holds once the models up to this one are loaded. */
static uint64_t gpu_bytes_with(const struct host_plan *plan, const struct model_plan *m)
{
    uint64_t bytes = 0;

    for (const struct model_plan *other = plan->models; other <= m; other++)
        bytes += other->options.gpu == m->options.gpu ? other->footprint.on_gpu : 0;
    return bytes;
}

static bool overfills_gpu(const struct host_plan *plan, const struct model_plan *m)
{
    return m->options.gpu && gpu_bytes_with(plan, m) > m->options.gpu->memory;
}

static const char *fit_of(const struct host_plan *plan)
{
    for (size_t i = 0; i < plan->selection.count; i++)
        if (overfills_gpu(plan, &plan->models[i]))
            return footprint_level_names[FITS_NEEDS_MEMORY];
    return footprint_level_names[footprint_level(&plan->total, plan->room)];
}

static bool find_warnings(const struct host_plan *plan, struct model_plan *m, struct error *err)
{
    const struct footprint *f = &m->footprint;
    CLEANUP(buffer) struct buffer text = {0};

    m->warnings = json_array();
    footprint_describe_shortage(&text, f, m->options.precision, plan->room);
    if (!warn(m, &text, err))
        return false;
    if (overfills_gpu(plan, m))
        buffer_printf(&text, "with it the models take %s on %s, which has %s",
                      size_text(gpu_bytes_with(plan, m)).text, m->options.gpu->name,
                      size_text(m->options.gpu->memory).text);
    if (!warn(m, &text, err))
        return false;
    if (f->download > plan->room.disk)
        buffer_printf(&text, "its download takes %s, and %s of disk is free",
                      size_text(f->download).text, size_text(plan->room.disk).text);
    else if (plan->cache_dir && !f->is_prepared && f->prepared > places_disk_free(plan->cache_dir))
        buffer_printf(&text,
                      "its prepared weights take %s, which the cache's disk does not have, so "
                      "every start will prepare them again",
                      size_text(f->prepared).text);
    if (!warn(m, &text, err))
        return false;
    if (m->inspected && m->inspected->traits.needs_noul_labels)
        buffer_printf(&text, "it cannot answer a noul until `umpire calibrate` has fitted one");
    if (!warn(m, &text, err))
        return false;
    if (m->found.entry && m->found.entry->proof < 3)
        buffer_printf(
            &text, "umpire's answers have not been compared with the reference's on these weights");
    return warn(m, &text, err);
}

static bool measure(struct model_plan *m, struct error *err)
{
    CLEANUP(model) struct model *model = model_load(m->found.path, &m->options, err);
    CLEANUP(arena) struct arena arena = {0};
    struct sample_pass sample;

    for (size_t i = 0; model && i < COUNT_OF(sample_tokens); i++) {
        if (!sample_pass_plan(&sample, model, sample_tokens[i], &arena, err))
            return false;
        if (i > 0 && sample.tokens == m->timings[m->timing_count - 1].tokens)
            continue;

        /* A first run also pays for its pages, which only matters when runs are short. */
        double first = sample_pass_seconds(&sample, 1);
        m->timings[m->timing_count].tokens = sample.tokens;
        m->timings[m->timing_count++].seconds =
            first > 1 && i > 0 ? first : sample_pass_seconds(&sample, first < 0.2 ? 5 : 1);
        if (first > 3)
            break;
    }
    return model && model_check_intact(model, err) &&
           (!model->traits.has_experts ||
            expert_timing_measure(&m->expert_timing, model, m->footprint.experts.streamed, err));
}

static bool make_plan(struct host_plan *plan, const struct arguments *arguments, struct error *err)
{
    struct selection *s = &plan->selection;

    if (!selection_read(s, &arguments->decider, arguments->words, arguments->word_count, err))
        return false;

    const char *models_dir = hub_models_dir(&s->hub, &s->arena, err);
    plan->cache_dir = hub_prepared_dir(&s->hub, &s->arena, err);
    plan->models = arena_alloc(&s->arena, s->count, sizeof *plan->models, err);
    plan->engine = engine_create(&s->options.engine, err);
    if (!models_dir || !plan->cache_dir || !plan->models || !plan->engine)
        return false;
    if (s->options.no_cache)
        plan->cache_dir = NULL;
    plan->room = footprint_headroom(models_dir);
    plan->total.other = plan->program = host_resident() + DAEMON_BYTES;

    /* All are sized before any is loaded, whose freed memory would hide what the next one takes. */
    for (size_t i = 0; i < s->count; i++) {
        plan->models[i].spec = &s->models[i];
        if (!size_up(plan, &plan->models[i], err) || !find_warnings(plan, &plan->models[i], err))
            return false;
        footprint_add(&plan->total, &plan->models[i].footprint);
    }
    for (size_t i = 0; i < s->count && !flag_given(arguments, "no-measure"); i++) {
        struct model_plan *m = &plan->models[i];

        if (m->inspected && footprint_fixed(&m->footprint) <= plan->room.memory &&
            !overfills_gpu(plan, m) && !measure(m, err))
            return false;
    }
    return true;
}

static void print_memory(const struct footprint *f, bool exact)
{
    printf("  memory    %s%s, and up to ", exact ? "" : "roughly ",
           size_text(footprint_usual(f)).text);
    printf("%s under load\n", size_text(footprint_most(f)).text);
}

static void print_model(const struct model_plan *m)
{
    const json_t *warning;
    size_t index;

    terminal_print(stdout, str_of(m->spec->name), 0);
    printf(": %s, %s\n", m->inspected ? m->inspected->family->name : m->found.entry->family,
           model_precision_name(&m->options));
    print_memory(&m->footprint, m->inspected);
    if (m->options.gpu)
        printf("  device    %s: %s of its %s\n", m->options.gpu->name,
               size_text(m->footprint.on_gpu).text, size_text(m->options.gpu->memory).text);
    if (m->footprint.download > 0)
        printf("  download  %s\n", size_text(m->footprint.download).text);
    if (m->options.cache_dir && m->footprint.prepared > 0)
        printf("  cache     %s of prepared weights on disk\n",
               size_text(m->footprint.prepared).text);
    if (m->inspected && m->inspected->traits.chat_format)
        printf("  format    %s\n", m->inspected->traits.chat_format);
    if (m->inspected)
        printf("  reads     %zu tokens at once\n", m->inspected->traits.longest_path);
    else
        printf("  latency   measured once `umpire pull %s` has fetched it\n", m->found.entry->name);
    for (size_t i = 0; i < m->timing_count; i++)
        printf("%s%.*f ms for %zu tokens%s", i ? ", " : "  latency   ",
               m->timings[i].seconds < 0.01, m->timings[i].seconds * 1e3, m->timings[i].tokens,
               i + 1 < m->timing_count ? "" : "\n");
    if (m->footprint.experts.total > 0)
        plan_experts_print(&m->footprint.experts, &m->expert_timing);
    json_array_foreach (m->warnings, index, warning)
        printf("  warning   %s\n", json_string_value(warning));
    putchar('\n');
}

static void print_plan(const struct host_plan *plan)
{
    size_t threads = engine_threads(plan->engine);
    bool exact = true;

    for (size_t i = 0; i < plan->selection.count; i++) {
        print_model(&plan->models[i]);
        exact &= plan->models[i].inspected != NULL;
    }
    printf("In all, with the program, on %zu thread%s and the %s kernels:\n", threads,
           threads == 1 ? "" : "s", engine_kernels_name(plan->engine));
    print_memory(&plan->total, exact);
    printf("  fit       %s; %s of memory is available\n", fit_of(plan),
           size_text(plan->room.memory).text);
}

static json_t *model_json(const struct model_plan *m)
{
    const struct footprint *f = &m->footprint;
    json_t *latency = json_array();

    for (size_t i = 0; i < m->timing_count; i++)
        if (json_array_append_new(latency,
                                  json_pack("{sI sf}", "tokens", (json_int_t)m->timings[i].tokens,
                                            "seconds", m->timings[i].seconds)) != 0)
            json_decref(TAKE(latency));
    return json_pack(
        "{ss ss sI ss ss ss* ss? sI sI sI sI so sO so}", "name", m->spec->name, "device",
        device_name(m->options.gpu), "device_bytes", (json_int_t)f->on_gpu, "family",
        m->inspected ? m->inspected->family->name : m->found.entry->family, "precision",
        model_precision_name(&m->options), "chat_format",
        m->inspected ? m->inspected->traits.chat_format : NULL, "path", m->found.path,
        "memory_bytes", (json_int_t)footprint_usual(f), "most_memory_bytes",
        (json_int_t)footprint_most(f), "download_bytes", (json_int_t)f->download, "prepared_bytes",
        (json_int_t)f->prepared, "latency", latency, "warnings", m->warnings, "experts",
        f->experts.total > 0 ? plan_experts_json(&f->experts, &m->expert_timing) : json_null());
}

static json_t *plan_json(const struct host_plan *plan)
{
    json_t *models = json_array();

    for (size_t i = 0; i < plan->selection.count; i++)
        if (json_array_append_new(models, model_json(&plan->models[i])) != 0)
            json_decref(TAKE(models));
    return json_pack("{so sI sI sI ss sI ss}", "models", models, "memory_bytes",
                     (json_int_t)footprint_usual(&plan->total), "most_memory_bytes",
                     (json_int_t)footprint_most(&plan->total), "available_memory_bytes",
                     (json_int_t)plan->room.memory, "fit", fit_of(plan), "threads",
                     (json_int_t)engine_threads(plan->engine), "kernels",
                     engine_kernels_name(plan->engine));
}

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(host_plan) struct host_plan plan = {0};

    if (!make_plan(&plan, arguments, err))
        return EXIT_ERROR;
    if (flag_given(arguments, "json"))
        return terminal_print_json(plan_json(&plan), err) ? EXIT_DONE : EXIT_ERROR;
    print_plan(&plan);
    return EXIT_DONE;
}

const struct command command_plan = {
    .name = "plan",
    .usage = "[MODEL...] [FLAGS]",
    .summary = "Show the memory that models will take here, and measure their latency",
    .example = "umpire plan starter\n"
               "umpire plan laya+gliner --precision int8 --json",
    .flags =
        (const struct flag[]){
            {"no-measure", 0, NULL, "do not load the models to time them"},
            {"json", 0, NULL, "print JSON"},
            FLAG_CONFIG,
            {0},
        },
    .flag_sets = FLAGS_HUB | FLAGS_ENGINE,
    .run = run,
};
