#include "base/clock.h"
#include "base/host.h"
#include "base/size_text.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "family/int8_drift.h"
#include "family/model.h"
#include "family/sample_pass.h"
#include "ops/devices.h"
#include "ops/timing.h"
#include "roster/footprint.h"

#include <math.h>

/* The time that no stage accounts for goes last. */
enum { PARTS = OPERATION_COUNT + 1 };

static const char *const part_names[PARTS] = {"products", "narrowing",   "attention",
                                              "norms",    "elementwise", "other"};

struct measurement {
    size_t tokens;
    double seconds, operations; /* of one pass */
    double shares[PARTS];
};

struct bench {
    const char *name;
    const struct model *model;      /* with auto, that of the first pass */
    const struct int8_drift *drift; /* with auto; else NULL */
    const struct engine *engine;
    double load_seconds, peak; /* a GPU's peak is not known, and 0 */
    struct measurement timings[3];
    size_t timing_count;
};

static bool time_pass(struct measurement *out, const struct model *model, size_t tokens,
                      size_t runs, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct timing timing = {0};
    struct sample_pass sample;

    if (!sample_pass_plan(&sample, model, tokens, &arena, err))
        return false;
    sample_pass_seconds(&sample, 1); /* the first pass also pays for its pages */
    pass_time_operations(model->pass, &timing);

    double start = clock_seconds(), median = sample_pass_seconds(&sample, runs);
    double total = clock_seconds() - start;

    pass_time_operations(model->pass, NULL);
    *out = (struct measurement){sample.tokens, median, timing.operations / (double)runs};
    out->shares[OPERATION_COUNT] = 1;
    for (size_t operation = 0; operation < OPERATION_COUNT; operation++) {
        out->shares[operation] = timing.seconds[operation] / total;
        out->shares[OPERATION_COUNT] =
            fmax(0, out->shares[OPERATION_COUNT] - out->shares[operation]);
    }
    return model_check_intact(model, err);
}

static const char *kernels_name(const struct bench *r)
{
    if (!r->model->gpu)
        return engine_kernels_name(r->engine);
    return r->model->gpu->has_cooperative_matrices && r->model->precision == PRECISION_F16
               ? "vulkan-cooperative"
               : "vulkan";
}

static const char *precision_of(const struct bench *r)
{
    return r->drift ? "auto" : precision_names[r->model->precision];
}

static void print_table(const struct bench *r)
{
    size_t threads = engine_threads(r->engine);

    terminal_print(stdout, str_of(r->name), 0);
    printf(": %s, %s on %s kernels, ", r->model->family->name, precision_of(r), kernels_name(r));
    if (r->model->gpu)
        printf("%s\n", device_name(r->model->gpu));
    else
        printf("%zu thread%s\n", threads, threads == 1 ? "" : "s");
    printf("loaded in %.2f s; peak memory %s", r->load_seconds,
           size_text(host_resident_peak()).text);
    if (r->peak > 0)
        printf("; the kernels peak at %.0f Gop/s", r->peak / 1e9);
    printf("\n\ntokens        ms  tokens/s  Gop/s %s", r->peak > 0 ? " of peak " : "");
    for (size_t part = 0; part < PARTS; part++)
        printf("  %s", part_names[part]);
    for (const struct measurement *t = r->timings; t < r->timings + r->timing_count; t++) {
        double rate = t->operations / t->seconds;

        printf("\n%6zu %9.1f %9.0f %6.0f ", t->tokens, t->seconds * 1e3,
               (double)t->tokens / t->seconds, rate / 1e9);
        if (r->peak > 0)
            printf("%7.0f%% ", 100 * rate / r->peak);
        for (size_t part = 0; part < PARTS; part++)
            printf(" %*.1f%%", (int)strlen(part_names[part]), 100 * t->shares[part]);
    }
    putchar('\n');
    if (r->drift)
        printf(
            "\nThese passes are in int8, and are repeated in int16 where its drift could matter.\n"
            "That is about %.2g logits for a choice, %.2g for a score and %.2g for a noul.\n",
            r->drift->lead[QUESTION_CHOICE], r->drift->lead[QUESTION_SCORE],
            r->drift->lead[QUESTION_NOUL]);
}

static json_t *timing_json(const struct measurement *t, double peak)
{
    json_t *shares = json_object();

    for (size_t part = 0; part < PARTS; part++)
        json_object_set_new(shares, part_names[part], json_real(t->shares[part]));
    return json_pack("{sI sf sf sf so so}", "tokens", (json_int_t)t->tokens, "seconds", t->seconds,
                     "tokens_per_second", (double)t->tokens / t->seconds, "operations_per_second",
                     t->operations / t->seconds, "share_of_peak",
                     peak > 0 ? json_real(t->operations / t->seconds / peak) : json_null(),
                     "time_shares", shares);
}

static bool print_json(const struct bench *r, struct error *err)
{
    json_t *passes = json_array();

    for (size_t i = 0; i < r->timing_count; i++)
        json_array_append_new(passes, timing_json(&r->timings[i], r->peak));

    CLEANUP(json)
    json_t *report = json_pack(
        "{ss ss ss ss sI sf sI so so}", "family", r->model->family->name, "device",
        device_name(r->model->gpu), "precision", precision_of(r), "kernels", kernels_name(r),
        "threads", (json_int_t)engine_threads(r->engine), "load_seconds", r->load_seconds,
        "peak_memory_bytes", (json_int_t)host_resident_peak(), "peak_operations_per_second",
        r->peak > 0 ? json_real(r->peak) : json_null(), "passes", passes);
    if (!report)
        return fail(err, ERR_MEMORY, "out of memory");
    if (r->drift)
        json_object_set_new(report, "drift",
                            json_pack("{sf sf sf}", "choice", r->drift->lead[QUESTION_CHOICE],
                                      "score", r->drift->lead[QUESTION_SCORE], "noul",
                                      r->drift->lead[QUESTION_NOUL]));
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(4));
    putchar('\n');
    return true;
}

static struct model *load(const struct arguments *arguments, struct engine *engine, double *seconds,
                          struct error *err)
{
    const struct roster_options *given = &arguments->decider;
    CLEANUP(arena) struct arena arena = {0};
    struct model_options options;
    struct located found;

    if (!model_options_on(&options, engine, given->device, given->precision, err) ||
        !hub_locate(arguments->words[0], &given->hub, &found, &arena, err))
        return NULL;
    options.settings = found.entry ? found.entry->settings : NULL;
    if (!given->no_cache) {
        options.cache_dir = hub_prepared_dir(&given->hub, &arena, err);
        if (!options.cache_dir)
            return NULL;
    }

    options.expert_budget = given->expert_cache_mb * MEGABYTE;
    if (!footprint_settle(&options, arguments->words[0], found.path, 0, false, err))
        return NULL;

    double start = clock_seconds();
    struct model *model = model_load(found.path, &options, err);
    *seconds = clock_seconds() - start;
    return model;
}

static bool bench(const struct arguments *arguments, struct error *err)
{
    size_t sizes[] = {40, 160, 400}, runs = 5;

    if (arguments->word_count != 1)
        return fail(err, ERR_USAGE, "name one model");
    if (!flag_size(arguments, "tokens", 1, 1 << 20, &sizes[0], err) ||
        !flag_size(arguments, "runs", 1, SAMPLE_PASS_MAX_RUNS, &runs, err))
        return false;

    CLEANUP(engine) struct engine *engine = engine_create(&arguments->decider.engine, err);
    struct bench r = {.name = arguments->words[0], .engine = engine};
    CLEANUP(model)
    struct model *model = engine ? load(arguments, engine, &r.load_seconds, err) : NULL;

    if (!model)
        return false;
    r.model = model->int8 ? model->int8 : model;
    r.drift = model->int8_drift;
    r.timing_count = flag_given(arguments, "tokens") ? 1 : COUNT_OF(sizes);
    for (size_t i = 0; i < r.timing_count; i++) {
        if (!model->gpu)
            r.peak = fmax(r.peak, engine_peak(engine, r.model->precision));
        if (!time_pass(&r.timings[i], r.model, sizes[i], runs, err))
            return false;
    }
    if (flag_given(arguments, "json"))
        return print_json(&r, err);
    print_table(&r);
    return true;
}

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    return bench(arguments, err) ? EXIT_DONE : EXIT_ERROR;
}

const struct command command_bench = {
    .name = "bench",
    .usage = "MODEL",
    .summary = "Time one model's passes on this machine, and show where the time goes",
    .example = "umpire bench flan-t5-base --precision int8",
    .flags =
        (const struct flag[]){
            {"tokens", 0, "N", "time passes of this size only (default: 40, 160 and 400)"},
            {"runs", 0, "N", "give the median of this many passes (default: 5)"},
            {"json", 0, NULL, "print JSON"},
            {0},
        },
    .flag_sets = FLAGS_HUB | FLAGS_ENGINE,
    .run = run,
};
