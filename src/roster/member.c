#include "roster/member.h"

#include "base/file.h"
#include "base/numbers.h"
#include "base/size_text.h"
#include "family/catch_all.h"
#include "family/tuned.h"
#include "roster/footprint.h"

#include <math.h>
#include <stdatomic.h>

/* What one slow core does in a second, in matrix products of int16. */
#define CORE_OPERATIONS 120e9

/* The SDKs wait 10 s. This much goes to matrix products, and the rest to attention and waiting. */
#define BUDGET_SECONDS 6.0
enum { LEAST_BUDGET = 1024, MOST_BUDGET = 1 << 18 };

/* A remote's 0 only says that it rounded or left an option out, and must not veto it in a pool. */
#define REMOTE_FLOOR 1e-3

/* A loaded model and what it was loaded from. It can outlive a roster. */
struct shared_model {
    atomic_size_t users;
    struct model *model;
    char *path;
    json_t *settings;
    uint64_t expert_budget;  /* as the user gave it */
    uint64_t mapped_experts; /* their bytes, if all stay in the mapped file */
};

static void shared_model_destroy(struct shared_model *shared)
{
    if (!shared || atomic_fetch_sub(&shared->users, 1) > 1)
        return;
    model_destroy(shared->model);
    mem_free(shared->path);
    json_decref(shared->settings);
    mem_free(shared);
}
DEFINE_CLEANUP(shared_model)

/* The catalogue's settings under the user's, copied. */
json_t *member_settings(const struct model_spec *spec, const struct catalogue_entry *entry,
                        struct error *err)
{
    const json_t *catalogue = entry ? entry->settings : NULL, *user = spec->settings;
    CLEANUP(json) json_t *merged = catalogue ? json_deep_copy(catalogue) : json_object();

    if (!merged || (user && json_object_update_new(merged, json_deep_copy(user)) != 0))
        return fail(err, ERR_MEMORY, "out of memory");
    return TAKE(merged);
}

static struct shared_model *find_loaded(const struct member *list, const char *path,
                                        const struct model_options *options)
{
    for (; list; list = list->next) {
        struct shared_model *shared = list->shared;

        if (shared && strcmp(shared->path, path) == 0 &&
            shared->model->precision == options->precision && shared->model->gpu == options->gpu &&
            (shared->model->traits.has_experts
                 ? shared->expert_budget == options->expert_budget
                 : (shared->model->int8 != NULL) == options->is_auto) &&
            json_equal(shared->settings, options->settings) &&
            model_is_unchanged(shared->model, options->cache_dir)) {
            atomic_fetch_add(&shared->users, 1);
            return shared;
        }
    }
    return NULL;
}

/* The system counts mapped experts as available, and they are not resident until they are used. */
static uint64_t mapped_experts(const struct member *list)
{
    uint64_t bytes = 0;

    for (; list; list = list->next) {
        const struct member *twin = list->next;

        while (twin && twin->shared != list->shared)
            twin = twin->next;
        bytes += list->shared && !twin ? list->shared->mapped_experts : 0;
    }
    return bytes;
}

static struct shared_model *load_model(const char *name, const char *path,
                                       const struct model_options *options,
                                       const struct member_context *context, struct error *err)
{
    CLEANUP(shared_model) struct shared_model *shared = mem_alloc(1, sizeof *shared, err);
    struct model_options settled = *options;

    if (!shared)
        return NULL;
    atomic_init(&shared->users, 1);
    shared->settings = json_incref((json_t *)options->settings);
    shared->expert_budget = options->expert_budget;
    shared->path = mem_strdup(path, err);
    if (!shared->path)
        return NULL;

    if (!footprint_settle(&settled, name, path, mapped_experts(context->loaded[0]),
                          context->options->check_memory, err) ||
        !(shared->model = model_load(path, &settled, err)))
        return NULL;
    if (shared->model->traits.has_experts) {
        struct expert_plan plan =
            expert_cache_plan(loader_experts(shared->model->loader), settled.expert_budget);

        shared->mapped_experts = plan.streamed > 0 ? 0 : plan.total;
    }
    return TAKE(shared);
}

/* From the model's shape and not from a clock, so that replicas refuse the same requests. */
static double token_seconds(const struct model *model, const struct engine *engine)
{
    size_t values = loader_totals(model->loader).linear_values - model->traits.values_per_sequence;
    double operations = 2 * (double)values;
    double rate =
        CORE_OPERATIONS * (double)engine_threads(engine) * precisions[model->precision].speed;

    return fmax(operations / rate, BUDGET_SECONDS / MOST_BUDGET);
}

static struct identity identity_of(const char *name, const struct model *model)
{
    return (struct identity){
        .name = name,
        .weights = model->weights_digest.hex,
        .files = model->files_digest.hex,
        .family = model->family->name,
        .wording = model->traits.wordings[model->traits.default_wording],
        .wordings = model->traits.wordings,
        .variant = model->traits.variant,
        .precision = precision_names[model->precision],
        .feature_count = model->traits.feature_count,
        .readouts = model->traits.readouts,
        .default_readout = model->traits.default_readout,
    };
}

static void fill_from_catalogue(struct member *m, const struct catalogue_entry *entry)
{
    m->description = m->description ? m->description : entry->description;
    m->temperatures = m->temperatures ? m->temperatures : entry->temperatures;
    m->release_date = entry->release_date;
}

bool member_languages(json_t **out, const struct model_spec *spec,
                      const struct catalogue_entry *entry, const struct model *model,
                      struct error *err)
{
    const struct tuned_file *tuned = model ? tuned_file_of(model) : NULL;
    const json_t *known = tuned ? tuned->languages : entry ? entry->languages : NULL;

    if (spec->languages || tuned || entry) {
        *out = json_incref((json_t *)(spec->languages ? spec->languages : known));
        return true;
    }
    /* Most models read English, and one that reads no more answers other languages confidently. */
    *out = json_pack("[s]", "en");
    return *out || fail(err, ERR_MEMORY, "out of memory");
}

/* Without the file, a tuned model's answers are uncalibrated. */
static bool find_own_calibration(struct member *m, const char *folder, struct arena *arena,
                                 struct error *err)
{
    bool is_exact = precisions[m->model->precision].is_exact;
    const char *path =
        hub_path(arena, err, "%s/%s", folder, is_exact ? OWN_CALIBRATION : OWN_CALIBRATION_INT8);

    m->own_calibration_path = path && file_exists(path) ? path : NULL;
    return path;
}

static bool load_local(struct member *m, const struct model_spec *spec,
                       const struct member_context *context, struct error *err)
{
    const struct roster_options *given = context->options;
    struct engine *engine = context->engine;
    struct hub_options hub = given->hub;
    struct located found;

    hub.settings = spec->settings;
    if (!hub_locate(spec->source, &hub, &found, context->arena, err))
        return false;
    if (found.entry)
        fill_from_catalogue(m, found.entry);

    CLEANUP(json)
    json_t *settings = member_settings(spec, found.entry, err);
    struct model_options options;

    if (!model_options_on(&options, engine, spec->device, spec->precision, err))
        return false;
    options.settings = settings;
    /* Tuned weights tell of the user's rows, and others may be able to read the cache. */
    if (!settings || (!given->no_cache && !tuned_is_folder(found.path) &&
                      !(options.cache_dir = hub_prepared_dir(&given->hub, context->arena, err))))
        return false;
    options.expert_budget = given->expert_cache_mb * MEGABYTE;
    for (size_t i = 0; i < COUNT_OF(context->loaded) && !m->shared; i++)
        m->shared = find_loaded(context->loaded[i], found.path, &options);
    if (!m->shared && !(m->shared = load_model(m->name, found.path, &options, context, err)))
        return false;
    bool is_as_listed = found.entry && found.entry->sha256 &&
                        strcmp(found.entry->sha256, m->shared->model->weights_digest.hex) == 0;

    if (is_as_listed && json_object_size(spec->settings) == 0 && !spec->temperatures &&
        precisions[options.precision].is_exact)
        m->measured_as = found.entry->name;
    m->model = m->shared->model;
    m->identity = identity_of(m->name, m->model);
    m->max_options = m->model->traits.max_options;
    m->token_seconds = token_seconds(m->model, engine);
    return member_languages(&m->languages, spec, found.entry, m->model, err) &&
           (!tuned_file_of(m->model) || given->ignores_own_calibrations ||
            find_own_calibration(m, found.path, context->arena, err));
}

static bool load_remote(struct member *m, const struct model_spec *spec, struct error *err)
{
    m->remote = remote_create(m->name, spec->settings, err);
    if (!m->remote)
        return false;

    const struct wordings *wordings = remote_wordings(m->remote);
    m->identity = (struct identity){.name = m->name,
                                    .weights = remote_identity(m->remote),
                                    .family = "remote",
                                    .wording = wordings->names[wordings->default_index],
                                    .wordings = wordings->names,
                                    .variant = "",
                                    .precision = "remote"};
    m->max_options = remote_max_options(m->remote);
    m->least_probability = REMOTE_FLOOR;
    return member_languages(&m->languages, spec, NULL, NULL, err);
}

bool member_load(struct member *m, const struct model_spec *spec,
                 const struct member_context *context, struct error *err)
{
    m->name = spec->name;
    m->description = spec->description;
    m->temperatures = spec->temperatures;
    return spec->source ? load_local(m, spec, context, err) : load_remote(m, spec, err);
}

void member_release(struct member *m)
{
    shared_model_destroy(m->shared);
    remote_destroy(m->remote);
    json_decref(m->languages);
}

bool members_are_alike(const struct member *a, const struct member *b)
{
    return a == b || (a->model && a->model == b->model);
}

static double listed_temperature(const struct member *m, const struct question *question)
{
    return json_number_value(json_object_get(m->temperatures, question_type_names[question->type]));
}

bool member_is_tempered(const struct member *m, const struct question *question)
{
    return listed_temperature(m, question) > 0 || (m->model && m->model->family->temperature);
}

double member_temperature(const struct member *m, const struct question *question)
{
    double listed = listed_temperature(m, question);

    if (listed > 0)
        return listed;
    return member_is_tempered(m, question) ? m->model->family->temperature(m->model, question) : 1;
}

bool member_is_mute(const struct member *m, const struct question *question)
{
    return m->model && m->model->traits.needs_noul_labels && question->type == QUESTION_NOUL;
}

size_t member_budget(const struct member *m)
{
    if (!m->model)
        return MOST_BUDGET;
    return max_size((size_t)lround(BUDGET_SECONDS / m->token_seconds), LEAST_BUDGET);
}

size_t member_wording(const struct member *m, const char *name)
{
    size_t index = 0;

    while (strcmp(m->identity.wordings[index], name ? name : m->identity.wording) != 0)
        index++;
    return index;
}

bool member_is_catch_all(const struct member *m, size_t wording,
                         const struct question_option *option)
{
    return m->model && wording_is_catch_all(m->model->wordings.items[wording], option);
}
