#include "review/loaded_version.h"

#include "base/fields.h"
#include "calibration/calibration.h"
#include "review/scratch_folder.h"

/* The model keeps what it needs of its files once they are gone. */
static bool load_tuned(struct loaded_version *v, struct db *db, struct str files,
                       const struct roster_options *models, const struct decider *beside,
                       struct error *err)
{
    CLEANUP(scratch_folder) struct scratch_folder folder = {0};
    CLEANUP(mem) char *model = NULL;

    if (!scratch_folder_create(&folder, &models->hub, err) ||
        !store_get_files(db, files.data, folder.path, err) ||
        !(model = mem_printf(err, "tuned=%s", folder.path)))
        return false;

    struct roster_options options = {.models = (const char *const *)&model,
                                     .model_count = 1,
                                     .precision = models->precision,
                                     .device = models->device,
                                     .engine = models->engine,
                                     .hub = models->hub,
                                     .no_cache = true,
                                     .check_memory = true};
    if (!(v->tuned = decider_create(&options, beside, err)))
        return false;
    v->id = decider_own_calibration(v->tuned);
    return v->id || fail(err, ERR_INPUT, "its tuned model has no calibration");
}

static bool read_summary(struct loaded_version *v, struct str text, struct error *err)
{
    if (!(v->summary = store_parse(text, err)))
        return false;

    struct fields drift = fields_of(json_object_get(v->summary, "drift"), "drift", ERR_INPUT, err);
    v->automated = json_number_value(json_object_get(v->summary, "automated"));
    v->drift.unsure_below = field_number(&drift, "unsure_below", 0, 1);
    v->drift.unsure = field_number(&drift, "unsure", 0, 1);
    v->drift.unfamiliar = field_number(&drift, "unfamiliar", 0, 1);
    return drift.ok;
}

struct loaded_version *loaded_version_create(struct db *db, const struct question_state *question,
                                             const struct roster_options *models,
                                             const struct decider *beside, struct error *err)
{
    CLEANUP(loaded_version) struct loaded_version *v = mem_alloc(1, sizeof *v, err);
    CLEANUP(arena) struct arena arena = {0};
    struct stored_version stored;
    size_t model_count;

    if (!v)
        return NULL;
    v->users = 1;
    if (!store_read_version(db, &question->key, question->version, &stored, &arena, err) ||
        !read_summary(v, stored.summary, err) ||
        !(v->calibration = calibration_parse(stored.calibration, "the store's version", err)))
        return NULL;
    calibration_models(v->calibration, &model_count);
    v->number = stored.number;
    v->created_at = stored.created_at;
    v->id = calibration_id(v->calibration);
    v->is_one_model = model_count == 1;
    return stored.files.length == 0 || load_tuned(v, db, stored.files, models, beside, err)
               ? TAKE(v)
               : NULL;
}

struct loaded_version *loaded_version_retain(struct loaded_version *v)
{
    if (v)
        v->users++;
    return v;
}

void loaded_version_release(struct loaded_version *v)
{
    if (!v || --v->users > 0)
        return;
    decider_destroy(v->tuned);
    calibration_destroy(v->calibration);
    json_decref(v->summary);
    mem_free(v);
}
