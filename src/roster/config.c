#include "roster/config.h"

#include "api/jev.h"
#include "base/file.h"
#include "family/model.h"
#include "ops/devices.h"

#include <time.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { CONFIG_VERSION = 1 };

static const char *const mode_names[] = {"cross-check", "cascade", NULL};

const char *config_path(const struct config *config, const char *path, struct arena *arena,
                        struct error *err)
{
    const char *slash = config->path && path[0] != '/' ? strrchr(config->path, '/') : NULL;
    size_t folder = slash ? (size_t)(slash + 1 - config->path) : 0,
           size = folder + strlen(path) + 1;
    char *joined = arena_alloc(arena, size, 1, err);

    if (joined)
        snprintf(joined, size, "%.*s%s", (int)folder, slash ? config->path : "", path);
    return joined;
}

/* A source is a path if it is written as one, or names something beside the file. */
static const char *source_path(struct config *config, const char *source, struct error *err)
{
    const char *path = config_path(config, source, &config->arena, err);

    return !path || source[0] == '.' || file_exists(path) || folder_exists(path) ? path : source;
}

/* The fields of an object within another, whose problems name the way to them. */
static struct fields fields_within(const struct fields *outer, const char *key, char place[256])
{
    snprintf(place, 256, "%s: %s", outer->place, key);
    return outer->ok ? fields_of(field_get(outer, key), place, ERR_INPUT, outer->err) : *outer;
}

static const json_t *field_strings(struct fields *f, const char *key)
{
    const json_t *list = field_array(f, key);

    for (size_t i = 0; i < json_array_size(list); i++) {
        struct str item = json_str(json_array_get(list, i));

        if (item.length == 0 || strlen(item.data) != item.length) {
            field_reject(f, key, "must be an array of strings that are not empty");
            return NULL;
        }
    }
    return list;
}

static struct thresholds field_thresholds(struct fields *outer)
{
    char place[256];
    struct fields f = fields_within(outer, "thresholds", place);

    fields_allow(&f, NAMES("min_confidence", "yes_above", "no_below"));

    struct thresholds thresholds = thresholds_read(&f);
    outer->ok = f.ok;
    return thresholds;
}

static const json_t *field_temperatures(struct fields *outer)
{
    char place[256];
    struct fields f = fields_within(outer, "temperatures", place);

    fields_allow(&f, question_type_names);
    for (size_t i = 0; question_type_names[i]; i++)
        field_number_or(&f, question_type_names[i], 0.01, 100, 1);
    outer->ok = f.ok;
    return f.object;
}

/* Jev's clients may parse it. */
static const char *field_date(struct fields *f, const char *key)
{
    const char *text = field_string_or(f, key, NULL);
    const char *end = text ? strptime(text, "%Y-%m-%d", &(struct tm){0}) : NULL;

    if (text && (!end || *end || strlen(text) != strlen("2026-01-31")))
        field_reject(f, key, "must be a date such as 2026-01-31");
    return text;
}

static const char *field_precision(struct fields *f)
{
    int index = field_choice_or(f, "precision", model_precision_names, -1);

    return index < 0 ? NULL : model_precision_names[index];
}

static bool resolve_file(struct config *config, json_t *file, struct error *err)
{
    if (!json_is_string(file))
        return true;

    const char *path = config_path(config, json_string_value(file), &config->arena, err);
    return path &&
           (json_string_set_nocheck(file, path) == 0 || fail(err, ERR_MEMORY, "out of memory"));
}

/* Leaves in a remote's entry only what remote_create() reads, with its files' paths resolved. */
static bool read_remote(struct config *config, struct model_spec *spec, const json_t *entry,
                        struct error *err)
{
    json_t *settings = json_deep_copy(entry);

    if (json_array_append_new(config->remotes, settings) != 0)
        return fail(err, ERR_MEMORY, "out of memory");
    json_object_del(settings, "description");
    json_object_del(settings, "languages");
    json_object_del(settings, "temperatures");
    spec->settings = settings;
    return resolve_file(config, json_object_get(settings, "api_key_file"), err) &&
           resolve_file(config, json_object_get(settings, "ca_file"), err);
}

static bool read_model(struct config *config, struct model_spec *spec, struct fields *f)
{
    spec->description = field_string_or(f, "description", NULL);
    spec->languages = field_strings(f, "languages");
    spec->temperatures = field_temperatures(f);
    if (field_get(f, "url"))
        return f->ok && read_remote(config, spec, f->object, f->err);

    fields_allow(f, NAMES("source", "url", "description", "settings", "precision", "device",
                          "languages", "temperatures"));
    spec->settings = field_object(f, "settings");
    spec->precision = field_precision(f);
    spec->device = field_string_or(f, "device", NULL);
    if (spec->device && !device_name_is_valid(spec->device))
        field_reject(f, "device", "must be " DEVICE_NAMES);
    spec->source = source_path(config, field_string_or(f, "source", spec->name), f->err);
    return f->ok && spec->source;
}

static struct policy read_policy(struct fields *f)
{
    struct policy policy;

    policy.mode = (enum pair_mode)field_choice_or(f, "mode", mode_names, MODE_CROSS_CHECK);
    policy.unchecked_types = ~field_mask_or(f, "check_types", question_type_names, ~0u);
    policy.sorts_options = field_bool_or(f, "sort_options", false);
    policy.thresholds = field_thresholds(f);
    policy.long_state = request_enum_read(f, "long_state", long_state_names);
    policy.text_format = request_enum_read(f, "text_format", text_format_names);
    policy.allowed_reasons = field_mask_or(f, "allow_reasons", reason_names, 0);
    policy.refused_reasons = field_mask_or(f, "refuse_on", reason_names, 0);
    if (policy.allowed_reasons & policy.refused_reasons)
        field_reject(f, "refuse_on", "names a reason that \"allow_reasons\" waives");
    return policy;
}

static bool read_pair(struct config *config, struct pair_spec *pair, struct fields *f)
{
    const json_t *models = field_strings(f, "models");

    pair->model_count = json_array_size(models);
    pair->weight = field_number_or(f, "weight", 0, 1, EVEN_WEIGHT);
    if (pair->model_count < 1 || pair->model_count > MAX_VIEWS)
        field_reject(f, "models", "must name one model, or two");
    if (f->ok && field_get(f, "weight") && pair->model_count == 1)
        field_reject(f, "weight", "needs two models");
    for (size_t i = 0; f->ok && i < pair->model_count; i++) {
        const char *name = json_string_value(json_array_get(models, i));

        pair->models[i] = config_model(config, name) ? name : source_path(config, name, f->err);
        f->ok = pair->models[i] != NULL;
    }
    return f->ok;
}

static bool read_by_type(struct config *config, struct profile_spec *spec, struct fields *outer)
{
    char place[256], inner_place[256];
    struct fields types = fields_within(outer, "by_type", place);

    fields_allow(&types, question_type_names);
    for (size_t type = 0; types.ok && type < QUESTION_TYPES; type++) {
        struct fields f = fields_within(&types, question_type_names[type], inner_place);
        struct pair_spec *pair = &spec->by_type[type];

        if (!field_get(&types, question_type_names[type]))
            continue;
        fields_allow(&f, type == QUESTION_CHOICE ? NAMES("models", "weight", "ids", "shortlist")
                                                 : NAMES("models", "weight", "ids"));
        pair->ids = field_strings(&f, "ids");
        pair->shortlist = field_size_or(&f, "shortlist", 2, MAX_OPTIONS, 0);
        if (read_pair(config, pair, &f) && pair->shortlist &&
            (pair->model_count == 1 || spec->policy.mode == MODE_CASCADE))
            field_reject(&f, "shortlist", "needs two models that are not a cascade");
        types.ok = f.ok;
    }
    return types.ok;
}

static bool read_profile(struct config *config, struct profile_spec *spec, struct fields *f)
{
    fields_allow(f, NAMES("models", "weight", "by_type", "description", "release_date", "mode",
                          "check_types", "sort_options", "calibrations", "thresholds", "long_state",
                          "text_format", "allow_reasons", "refuse_on"));

    const json_t *calibrations = field_strings(f, "calibrations");

    spec->description = field_string_or(f, "description", NULL);
    spec->release_date = field_date(f, "release_date");
    spec->policy = read_policy(f);
    spec->calibration_count = json_array_size(calibrations);
    if (read_pair(config, &spec->own, f) && spec->own.model_count == 1 &&
        spec->policy.mode == MODE_CASCADE)
        field_reject(f, "mode", "is \"cascade\", which needs two models");
    if (!f->ok || !read_by_type(config, spec, f))
        return false;
    spec->calibrations =
        arena_alloc(&config->arena, spec->calibration_count, sizeof(char *), f->err);
    for (size_t i = 0; spec->calibrations && i < spec->calibration_count; i++) {
        const char *path = json_string_value(json_array_get(calibrations, i));

        spec->calibrations[i] = config_path(config, path, &config->arena, f->err);
        if (!spec->calibrations[i])
            return false;
    }
    return spec->calibrations != NULL;
}

static void check_name(struct fields *section, const char *name)
{
    if (!*name || strpbrk(name, "+="))
        field_reject(section, name, "is no name: a name is not empty, and has no + or = in it");
}

static bool read_models(struct config *config, struct fields *section)
{
    const char *name;
    json_t *entry;

    config->models = arena_alloc(&config->arena, json_object_size(section->object),
                                 sizeof *config->models, section->err);
    if (!config->models)
        return false;
    json_object_foreach ((json_t *)section->object, name, entry) {
        struct model_spec *spec = &config->models[config->model_count++];
        char place[256];

        check_name(section, name);
        spec->name = name;

        struct fields f = fields_within(section, name, place);
        if (!f.ok || !read_model(config, spec, &f))
            return false;
    }
    return section->ok;
}

/* A name that the file has taken hides the built-in profile of that name. */
static bool read_profiles(struct config *config, struct fields *section, bool built_in)
{
    const char *name;
    json_t *entry;

    json_object_foreach ((json_t *)section->object, name, entry) {
        bool taken = config_model(config, name) || config_profile(config, name);
        char place[256];

        if (taken && built_in)
            continue;
        if (taken)
            field_reject(section, name, "is also the name of a model");
        check_name(section, name);

        struct profile_spec *spec = &config->profiles[config->profile_count++];
        struct fields f = fields_within(section, name, place);

        spec->name = name;
        if (!f.ok || !read_profile(config, spec, &f))
            return false;
    }
    return section->ok;
}

static size_t field_budget(struct fields *f, const char *key)
{
    const json_t *value = field_get(f, key);

    if (!json_is_string(value))
        return field_size_or(f, key, 1, MAX_BUDGET, 0);
    if (!str_is(json_str(value), "jev"))
        field_reject(f, key, "must be a whole number or \"jev\"");
    return BUDGET_JEV;
}

static bool read_options(struct config *config, struct fields *f)
{
    struct roster_options *o = &config->options;
    const char *models_dir = field_string_or(f, "models_dir", NULL);

    o->precision = field_precision(f);
    o->engine.threads = field_size_or(f, "threads", 1, MAX_THREADS, 0);
    o->expert_cache_mb = field_size_or(f, "expert_cache_mb", 1, MAX_EXPERT_CACHE_MB, 0);
    o->hub.offline = field_bool_or(f, "offline", false);
    o->thresholds = field_thresholds(f);
    o->long_state = request_enum_read(f, "long_state", long_state_names);
    o->max_request_tokens = field_budget(f, "max_request_tokens");
    if (models_dir &&
        !(o->hub.models_dir = config_path(config, models_dir, &config->arena, f->err)))
        return false;
    return f->ok;
}

static bool read_config(struct config *config, struct error *err)
{
    struct fields f = fields_of(config->root, config->path ? config->path : "", ERR_INPUT, err);
    char place[256];

    if (field_size_or(&f, "version", 1, 1000, 1) != CONFIG_VERSION)
        field_reject(&f, "version", "must be %d for this umpire", CONFIG_VERSION);
    fields_allow(&f, NAMES("$schema", "version", "default", "models", "profiles", "server",
                           "precision", "threads", "models_dir", "offline", "thresholds",
                           "long_state", "max_request_tokens", "expert_cache_mb"));
    config->server = field_object(&f, "server");
    config->default_name = field_string_or(&f, "default", NULL);
    if (config->default_name && !*config->default_name)
        field_reject(&f, "default", "must not be empty");
    if (!read_options(config, &f))
        return false;

    struct fields section = fields_within(&f, "models", place);
    if (!section.ok || !read_models(config, &section))
        return false;

    const json_t *built_in = hub_builtin_profiles(err);
    size_t count = json_object_size(field_get(&f, "profiles")) + json_object_size(built_in);

    config->profiles = arena_alloc(&config->arena, count, sizeof *config->profiles, err);
    if (!built_in || !config->profiles)
        return false;
    section = fields_within(&f, "profiles", place);
    if (!read_profiles(config, &section, false))
        return false;
    config->own_profile_count = config->profile_count;
    section = fields_of(built_in, "the built-in profiles", ERR_INPUT, err);
    return read_profiles(config, &section, true);
}

struct config *config_load(const char *path, struct error *err)
{
    CLEANUP(config) struct config *config = mem_alloc(1, sizeof *config, err);

    if (!config)
        return NULL;
    atomic_init(&config->users, 1);
    config->remotes = json_array(); /* if this fails, so does adding to it */
    if (path) {
        config->path = arena_str(&config->arena, str_of(path), err);
        config->root = config->path ? json_read(path, ERR_INPUT, err) : NULL;
        if (!config->root)
            return NULL;
    }
    return read_config(config, err) ? TAKE(config) : NULL;
}

struct config *config_retain(struct config *config)
{
    atomic_fetch_add(&config->users, 1);
    return config;
}

void config_destroy(struct config *config)
{
    if (!config || atomic_fetch_sub(&config->users, 1) > 1)
        return;
    json_decref(config->root);
    json_decref(config->remotes);
    arena_cleanup(&config->arena);
    mem_free(config);
}

const struct model_spec *config_model(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->model_count; i++)
        if (strcmp(config->models[i].name, name) == 0)
            return &config->models[i];
    return NULL;
}

const struct profile_spec *config_profile(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->profile_count; i++)
        if (strcmp(config->profiles[i].name, name) == 0)
            return &config->profiles[i];
    return NULL;
}

struct model_spec config_resolve_model(const struct config *config, const char *name,
                                       const struct roster_options *forced)
{
    const struct model_spec *listed = config_model(config, name);
    struct model_spec spec = listed ? *listed : (struct model_spec){.name = name, .source = name};

    if (forced->precision || !spec.precision)
        spec.precision = forced->precision ? forced->precision : config->options.precision;
    if (forced->device)
        spec.device = forced->device;
    return spec;
}

struct roster_options config_merge_options(const struct config *config,
                                           const struct roster_options *given)
{
    const struct roster_options *file = &config->options;
    struct roster_options o = *given;

    if (!o.engine.threads)
        o.engine.threads = file->engine.threads;
    if (!o.expert_cache_mb)
        o.expert_cache_mb = file->expert_cache_mb;
    if (!o.hub.models_dir)
        o.hub.models_dir = file->hub.models_dir;
    if (!o.max_request_tokens)
        o.max_request_tokens = file->max_request_tokens;
    if (!o.max_request_tokens)
        o.max_request_tokens = o.default_request_tokens;
    o.hub.offline |= file->hub.offline;
    o.thresholds = file->thresholds;
    if (given->thresholds.min_confidence.set)
        o.thresholds.min_confidence = given->thresholds.min_confidence;
    return o;
}
