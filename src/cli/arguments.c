#include "cli/arguments.h"

#include "base/numbers.h"
#include "cli/terminal.h"
#include "family/model.h"
#include "ops/devices.h"

#include <stdlib.h>

static const struct {
    unsigned set; /* 0: every command has it */
    struct flag flag;
} shared_flags[] = {
    {FLAGS_MODEL,
     {"model", 'm', "MODEL",
      "a catalogue name, hub id, folder, .gguf file or profile; A+B is A cross-checked by B "
      "(default: starter)"}},
    {FLAGS_DECIDE, {"config", 0, "FILE", "models, profiles and settings, as JSON"}},
    {FLAGS_DECIDE, {"calibration", 0, "FILE", "a file from `umpire calibrate`; may be repeated"}},
    {FLAGS_DECIDE,
     {"map-label", 0, "OLD=NEW", "an option was renamed since it was labelled; may be repeated"}},
    {FLAGS_DECIDE, {"min-confidence", 0, "X", "answers less confident than this need review"}},
    {FLAGS_DECIDE,
     {"long-state", 0, "MODE", "for a text that does not fit: windows (default), cut or refuse"}},
    {FLAGS_DECIDE,
     {"text-format", 0, "FORMAT", "how texts are read: auto (default), plain, email or html"}},
    {FLAGS_DECIDE,
     {"max-request-tokens", 0, "N",
      "the most that one request may cost, or `jev` for hosted Jev's limits (default: what the "
      "model computes well within 10 s; for a file of rows, 262144)"}},
    {FLAGS_ENGINE, {"device", 0, "D", "cpu (default) or gpu (gpu:N for one of several)"}},
    {FLAGS_ENGINE,
     {"precision", 0, "P",
      "f32, int16 (the default where it is faster), int8, auto (int8, and int16 again where the "
      "verdict could differ) or f16 (a GPU's default)"}},
    {FLAGS_ENGINE, {"threads", 0, "N", "threads that compute (default: one for each usable CPU)"}},
    {FLAGS_ENGINE,
     {"kernels", 0, "NAME", "such as c or avx2 (default: the best that the CPU has)"}},
    {FLAGS_ENGINE,
     {"no-cache", 0, NULL, "keep no prepared weights, nor rows' features or digests, on disk"}},
    {FLAGS_ENGINE,
     {"expert-cache-mb", 0, "N",
      "memory for a model's experts; the rest are read from disk in each pass (default: all if "
      "they fit, else half of what is free)"}},
    {FLAGS_HUB, {"models-dir", 0, "DIR", "where models are kept"}},
    {FLAGS_HUB, {"offline", 0, NULL, "never download"}},
    {0, {"help", 'h', NULL, "show this help"}},
};

const struct flag *command_flag(const struct command *command, size_t index)
{
    for (const struct flag *own = command->flags; own && own->name; own++)
        if (index-- == 0)
            return own;
    for (size_t i = 0; i < COUNT_OF(shared_flags); i++)
        if ((shared_flags[i].set & ~command->flag_sets) == 0 && index-- == 0)
            return &shared_flags[i].flag;
    return NULL;
}

static const struct given *last_given(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->flag_count; i-- > 0;)
        if (strcmp(arguments->flags[i].name, name) == 0)
            return &arguments->flags[i];
    return NULL;
}

bool flag_given(const struct arguments *arguments, const char *name)
{
    return last_given(arguments, name) != NULL;
}

const char *flag_value(const struct arguments *arguments, const char *name)
{
    const struct given *given = last_given(arguments, name);

    return given ? given->values[0] : NULL;
}

bool flag_size(const struct arguments *arguments, const char *name, size_t least, size_t most,
               size_t *out, struct error *err)
{
    const char *text = flag_value(arguments, name);
    char *end;

    if (!text)
        return true;

    unsigned long long value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || value < least || value > most)
        return fail(err, ERR_USAGE, "--%s must be a whole number from %zu to %zu, not \"%s\"", name,
                    least, most, text);
    *out = (size_t)value;
    return true;
}

bool flag_number(const struct arguments *arguments, const char *name, double least, double most,
                 double *out, struct error *err)
{
    const char *text = flag_value(arguments, name);
    char *end;

    if (!text)
        return true;

    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        return fail(err, ERR_USAGE, "--%s must be a number from %g to %g, not \"%s\"", name, least,
                    most, text);
    *out = value;
    return true;
}

bool flag_choice(const struct arguments *arguments, const char *name, const char *const *names,
                 int *out, struct error *err)
{
    const char *text = flag_value(arguments, name);
    char list[256] = "";

    if (!text)
        return true;
    for (int i = 0; names[i]; i++) {
        size_t used = strlen(list);

        if (!*names[i])
            continue;
        if (strcmp(names[i], text) == 0) {
            *out = i;
            return true;
        }
        snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "", names[i]);
    }
    return fail(err, ERR_USAGE, "--%s is \"%s\", but must be one of: %s", name, text, list);
}

const char *const *flag_values(const struct arguments *arguments, const char *name, size_t *count,
                               struct arena *arena, struct error *err)
{
    const char **values = arena_alloc(arena, arguments->flag_count, sizeof *values, err);

    *count = 0;
    for (size_t i = 0; values && i < arguments->flag_count; i++)
        if (strcmp(arguments->flags[i].name, name) == 0)
            values[(*count)++] = arguments->flags[i].values[0];
    return values;
}

bool flag_check_one_model(const struct arguments *arguments, struct error *err)
{
    return arguments->decider.model_count <= 1 ||
           fail(err, ERR_USAGE, "give -m once; a pair is written A+B");
}

static bool read_request_budget(const struct arguments *arguments, size_t *out, struct error *err)
{
    const char *text = flag_value(arguments, "max-request-tokens");

    if (!text || strcmp(text, "jev") != 0)
        return flag_size(arguments, "max-request-tokens", 1, MAX_BUDGET, out, err);
    *out = BUDGET_JEV;
    return true;
}

static bool read_shared_flags(struct arguments *a, struct arena *arena, struct error *err)
{
    struct roster_options *o = &a->decider;
    int long_state = LONG_STATE_DEFAULT, text_format = TEXT_FORMAT_DEFAULT, precision;

    *o = (struct roster_options){
        .config_path = flag_value(a, "config"),
        .precision = flag_value(a, "precision"),
        .device = flag_value(a, "device"),
        .engine.kernels = flag_value(a, "kernels"),
        .hub = {flag_value(a, "models-dir"), flag_given(a, "offline"), terminal_progress_bytes},
        .no_cache = flag_given(a, "no-cache"),
        .thresholds.min_confidence.set = flag_given(a, "min-confidence"),
    };
    o->models = flag_values(a, "model", &o->model_count, arena, err);
    o->calibrations = flag_values(a, "calibration", &o->calibration_count, arena, err);
    o->renamed_labels = flag_values(a, "map-label", &o->renamed_label_count, arena, err);
    if (!o->models || !o->calibrations || !o->renamed_labels ||
        !flag_choice(a, "long-state", long_state_names, &long_state, err) ||
        !flag_choice(a, "text-format", text_format_names, &text_format, err))
        return false;
    for (size_t i = 0; i < o->renamed_label_count; i++)
        if (!strchr(o->renamed_labels[i], '='))
            return fail(err, ERR_USAGE, "--map-label must be OLD=NEW, not \"%s\"",
                        o->renamed_labels[i]);
    if (o->device && !device_name_is_valid(o->device))
        return fail(err, ERR_USAGE, "--device must be " DEVICE_NAMES ", not \"%s\"", o->device);
    o->text_format = (enum text_format)text_format;
    o->long_state = (enum long_state)long_state;
    return flag_choice(a, "precision", model_precision_names, &precision, err) &&
           flag_size(a, "threads", 1, MAX_THREADS, &o->engine.threads, err) &&
           flag_size(a, "expert-cache-mb", 1, MAX_EXPERT_CACHE_MB, &o->expert_cache_mb, err) &&
           flag_number(a, "min-confidence", 0, 1, &o->thresholds.min_confidence.value, err) &&
           read_request_budget(a, &o->max_request_tokens, err);
}

/* A text such as "- first item" or "-5 degrees" is not a flag. */
static bool looks_like_flag(const char *word)
{
    if (word[0] != '-')
        return false;

    const char *name = word + (word[1] == '-' ? 2 : 1);
    return (*name | 0x20) >= 'a' && (*name | 0x20) <= 'z';
}

/* `word` is "--name", "--name=value" or "-n". */
static const struct flag *find_flag(const struct command *command, const char *word)
{
    const struct flag *flag;

    for (size_t i = 0; (flag = command_flag(command, i)); i++)
        if (word[1] == '-' ? str_is((struct str){word + 2, strcspn(word + 2, "=")}, flag->name)
                           : word[1] == flag->letter && !word[2])
            return flag;
    return NULL;
}

/* Reads the flag at *argv with its values, and moves past them. */
static bool read_flag(struct given *out, const struct command *command, const char *const **argv,
                      struct arena *arena, struct error *err)
{
    const char *word = *(*argv)++, *attached = strchr(word, '=');
    const struct flag *flag = find_flag(command, word);

    if (!flag)
        return fail(err, ERR_USAGE, "`umpire %s` has no flag %.*s", command->name,
                    (int)strcspn(word, "="), word);
    if (attached && !flag->value)
        return fail(err, ERR_USAGE, "--%s takes no value", flag->name);

    size_t count = flag->value ? max_size((size_t)flag->words, 1) : 0, filled = 0;
    const char **values = arena_alloc(arena, count + 1, sizeof *values, err);

    if (!values)
        return false;
    if (attached)
        values[filled++] = attached + 1;
    for (; filled < count; filled++) {
        const char *next = **argv;

        if (!next || (looks_like_flag(next) && find_flag(command, next)))
            return fail(err, ERR_USAGE, "--%s needs %s", flag->name, flag->value);
        values[filled] = *(*argv)++;
    }
    *out = (struct given){flag->name, values};
    return true;
}

bool arguments_parse(struct arguments *out, const struct command *command, const char *const *argv,
                     struct arena *arena, struct error *err)
{
    size_t count = 0;
    bool only_words = false;

    while (argv[count])
        count++;

    struct given *flags = arena_alloc(arena, count, sizeof *flags, err);
    const char **words = arena_alloc(arena, count + 1, sizeof *words, err);

    if (!flags || !words)
        return false;
    *out = (struct arguments){.flags = flags, .words = words};
    while (*argv) {
        if (!only_words && strcmp(*argv, "--") == 0) {
            only_words = true;
            argv++;
        } else if (only_words || !looks_like_flag(*argv)) {
            words[out->word_count++] = *argv++;
        } else if (!read_flag(&flags[out->flag_count++], command, &argv, arena, err)) {
            return false;
        }
    }
    if (!read_shared_flags(out, arena, err))
        return false;
    if (command->flag_sets & FLAGS_MODEL) /* with no -m, it uses the default alone */
        out->decider.sole_name = STR("");
    return true;
}
