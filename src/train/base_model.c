#include "train/base_model.h"

#include "base/log.h"
#include "base/numbers.h"
#include "family/model.h"
#include "family/tuned.h"
#include "roster/member.h"
#include "roster/names.h"
#include "text/unicode.h"
#include "train/hypothesis.h"

/* Training keeps every layer's attention, whose size grows with the square of a window. */
enum { SHORTEST_WINDOW = 32, LONGEST_WINDOW = 512 };

/* NLI models and bare encoders are large, so their usual window is shorter. */
enum { SHORT_WINDOW = 256, PAIR_SPECIAL_TOKENS = 4 };

#define TUNABLE \
    "an embedding model, an NLI model, a classifier, Laya, GLiNER, GLiClass or a bare encoder"

static const struct encoder_place {
    const char *family, *config, *tokenizer, *prefix;
    const char *usual_type; /* if its config names none */
    const char *config_key; /* if its config is within another */
    bool json_as_lines, lower_case;
} places[] = {
    {"embed", "config.json", ".", .json_as_lines = true},
    {"tuned", "config.json", "."},
    {"nli", "config.json", ".", .json_as_lines = true},
    {"classifier", "config.json", ".", .json_as_lines = true},
    {"bare encoder", "config.json", ".", .json_as_lines = true},
    {"laya", "encoder/config.json", "tokenizer", "encoder.", "modernbert"},
    {"gliner", "encoder_config/config.json", ".", "encoder.", "deberta-v2", .lower_case = true},
    {"gliclass", "config.json", ".", "model.encoder_model.", "deberta-v2", "encoder_config",
     .json_as_lines = true},
};

static bool keep_prefix(struct base_model *base, struct str prefix, struct arena *arena,
                        struct error *err)
{
    prefix.length = skip_spaces_back(prefix, prefix.length);
    base->reading.prefix = (struct str){arena_str(arena, prefix, err), prefix.length};
    return base->reading.prefix.data;
}

static bool read_as_embedding(struct base_model *base, const json_t *settings, struct arena *arena,
                              struct error *err)
{
    CLEANUP(embed_folder) struct embed_folder folder = {0};
    const char *path = hub_path(arena, err, "%s/modules.json", base->folder);
    CLEANUP(json) json_t *modules = path ? json_read(path, ERR_MODEL, err) : NULL;
    const json_t *prefix = json_object_get(settings, "state_prefix");

    if (!modules || !embed_folder_read(&folder, base->folder, modules, err))
        return false;
    base->embeds = true;
    base->reading.pooling = folder.pooling;
    base->reading.lower_case = folder.lower_case;
    return keep_prefix(base, prefix ? json_str(prefix) : buffer_str(&folder.query_prefix), arena,
                       err);
}

/* An NLI model's last layers keep little but whether the whole hypothesis follows, which is too
 * little to tell its options apart. So the top quarter goes. */
static bool drop_top_layers(json_t *config, struct error *err)
{
    size_t layers = (size_t)json_number_value(json_object_get(config, "num_hidden_layers"));
    size_t kept = layers - layers / 4;
    json_t *types = json_object_get(config, "layer_types");

    while (json_array_size(types) > kept)
        json_array_remove(types, kept);
    return json_object_set_new(config, "num_hidden_layers", json_integer((json_int_t)kept)) == 0 ||
           fail(err, ERR_MEMORY, "out of memory");
}

static bool find_encoder(struct base_model *base, const struct model *model, const json_t *settings,
                         struct arena *arena, struct error *err)
{
    const struct encoder_place *place = places;

    while (place < places + COUNT_OF(places) && strcmp(place->family, model->family->name) != 0)
        place++;
    if (place == places + COUNT_OF(places))
        return fail(err, ERR_USAGE,
                    "%s is of the %s family, which cannot be tuned, though it can be a --teacher; "
                    "-m must be " TUNABLE,
                    base->name, model->family->name);

    const char *config = hub_path(arena, err, "%s/%s", base->folder, place->config);

    base->tokenizer_folder = hub_path(arena, err, "%s/%s", base->folder, place->tokenizer);
    if (!config || !base->tokenizer_folder || !(base->config = json_read(config, ERR_MODEL, err)))
        return false;
    if (place->config_key) {
        CLEANUP(json) json_t *outer = base->config;

        base->config = json_incref(json_object_get(outer, place->config_key));
    }
    if (place->usual_type && !json_is_string(json_object_get(base->config, "model_type")) &&
        json_object_set_new(base->config, "model_type", json_string(place->usual_type)) != 0)
        return fail(err, ERR_MEMORY, "out of memory");
    base->prefix = place->prefix;
    base->reading = (struct tuned_reading){
        .max_tokens =
            max_size(SHORTEST_WINDOW, min_size(model->traits.longest_path, LONGEST_WINDOW)),
        .lower_case = place->lower_case,
        .json_as_lines = place->json_as_lines};
    if (tuned_file_of(model)) {
        log_warning("%s was tuned before; if that was on some of these rows, its figures and "
                    "thresholds may be too good",
                    base->name);
        base->reading = tuned_file_of(model)->reading;
        return keep_prefix(base, base->reading.prefix, arena, err);
    }
    if (model->family == &family_nli)
        return drop_top_layers(base->config, err);
    return model->family != &family_embed || read_as_embedding(base, settings, arena, err);
}

/* A tuned base that had a hypothesis gets one for these questions in its place. */
static bool add_hypothesis(struct base_model *base, const struct model *model,
                           const struct dataset *dataset, bool keeps_window, struct arena *arena,
                           struct error *err)
{
    struct tuned_reading *reading = &base->reading;
    size_t window = min_size(reading->max_tokens, SHORT_WINDOW);

    if (model->family != &family_nli && reading->hypothesis.length == 0)
        return true;
    if (!hypothesis_write(&reading->hypothesis, dataset, model->tokenizer,
                          window / 2 - PAIR_SPECIAL_TOKENS, arena, err))
        return false;
    if (reading->hypothesis.length > 0 && model->family == &family_nli && !keeps_window)
        reading->max_tokens = window;
    return true;
}

bool base_model_find(struct base_model *out, const char *name, const struct dataset *dataset,
                     const struct roster_options *options, struct engine *engine,
                     struct arena *arena, struct error *err)
{
    struct model_spec spec = config_resolve_model(options->config, name, options);
    struct hub_options hub = options->hub;
    struct name_parts parts;
    struct located found;

    if (!names_parse(&parts, name, arena, err))
        return false;
    if (parts.name || parts.second || !spec.source || config_profile(options->config, name))
        return fail(err, ERR_USAGE,
                    "%s is not one local model, though it can be a --teacher; -m must be " TUNABLE,
                    name);
    hub.settings = spec.settings;
    hub.allows_bare_encoder = true;
    if (!hub_locate(spec.source, &hub, &found, arena, err) ||
        !(out->name = names_for_source(name, arena, err)))
        return false;
    out->folder = found.path;

    CLEANUP(json) json_t *settings = member_settings(&spec, found.entry, err);
    struct model_options how = {engine, PRECISION_F32, .settings = settings,
                                .allows_bare_encoder = true};
    CLEANUP(model) struct model *model = settings ? model_inspect(found.path, &how, err) : NULL;
    bool keeps_window =
        json_object_get(settings, "max_tokens") || options->long_state == LONG_STATE_REFUSE;

    if (!model || !find_encoder(out, model, settings, arena, err) ||
        !add_hypothesis(out, model, dataset, keeps_window, arena, err) ||
        (!options->no_cache && !(how.cache_dir = hub_prepared_dir(&hub, arena, err))))
        return false;
    out->files = model->files_digest;
    out->is_bare = model->family == &family_bare_encoder;
    if (out->is_bare && !keeps_window)
        out->reading.max_tokens = min_size(out->reading.max_tokens, SHORT_WINDOW);
    return member_languages(&out->languages, &spec, found.entry, model, err) &&
           checkpoint_digest(model->checkpoint, how.cache_dir, &out->weights, err);
}

void base_model_cleanup(struct base_model *base)
{
    json_decref(base->config);
    json_decref(base->languages);
}
