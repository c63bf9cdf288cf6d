/* Reads a calibration file. Every version that was ever released must stay readable, so any
 * change of meaning needs a new CALIBRATION_VERSION. An unknown key is an error, since skipping
 * one could change answers silently; "notes" is the place for what does not. */
#include "calibration/calibration.h"
#include "calibration/internal.h"

#include "calibration/alike.h"
#include "calibration/file_fields.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { ID_DIGITS = 12, DIGEST_DIGITS = 64, MAX_FEATURES = 65536, MAX_READOUTS = 16 };

/* Version 1 numbered the wordings, and gave a remote's first one as 0. */
static const char *field_prompt_version(struct fields *f, struct arena *arena)
{
    size_t version = field_size(f, "prompt_version", 0, UINT_MAX);
    char number[24];

    snprintf(number, sizeof number, "%zu", version ? version : 1);
    return f->ok ? arena_str(arena, str_of(number), f->err) : NULL;
}

static bool read_model(struct identity *model, const json_t *json, size_t version,
                       struct arena *arena, struct error *err)
{
    static const char *const keys_1[] = {"name",           "family",   "weights",
                                         "prompt_version", "variant",  "precision",
                                         "features",       "readouts", NULL};
    static const char *const keys[] = {"name",    "family",    "weights",  "files",    "wording",
                                       "variant", "precision", "features", "readouts", NULL};
    const char **readouts = arena_alloc(arena, MAX_READOUTS + 1, sizeof *readouts, err);

    if (!readouts)
        return false;

    struct fields f = fields_known(json, "a model", version == 1 ? keys_1 : keys, err);
    model->name = field_string(&f, "name");
    model->family = field_string(&f, "family");
    model->weights = field_string(&f, "weights");
    model->files = field_string_or(&f, "files", NULL);
    model->variant = field_string(&f, "variant");
    model->precision = field_string(&f, "precision");
    model->feature_count = field_size(&f, "features", 0, MAX_FEATURES);
    field_names(&f, "readouts", 0, MAX_READOUTS, readouts);
    model->readouts = readouts[0] ? readouts : NULL;
    model->wording = version == 1 ? field_prompt_version(&f, arena) : field_string(&f, "wording");
    return f.ok && model->wording;
}

static double note(const json_t *notes, const char *key)
{
    return json_number_value(json_object_get(notes, key));
}

/* Notes may be anything, and are never refused. */
static struct fit_record read_record(const json_t *notes, const json_t *file_notes)
{
    const json_t *after = json_object_get(notes, "after");
    double rows = note(notes, "rows_judged");

    return (struct fit_record){note(after, "accuracy"),
                               rows > 0 ? note(after, "confident") / rows : 0,
                               note(file_notes, "max_error"), note(file_notes, "max_miss"),
                               note(file_notes, "confidence")};
}

/* A question's own models, or else the file's. */
static const json_t *models_of(const json_t *question, const json_t *file)
{
    const json_t *own = json_object_get(question, "models");

    return own ? own : json_object_get(file, "models");
}

/* Adds the part if it is new. */
static struct calibration *part_for(struct calibration *first, const json_t *models, size_t version,
                                    struct error *err)
{
    const json_t *questions = json_object_get(first->json, "questions");
    struct calibration *part = first;
    size_t count = 0;

    for (; part->model_list; part = part->next) {
        if (json_equal(part->model_list, models))
            return part;
        if (!part->next) {
            if (!(part->next = arena_alloc(&first->arena, 1, sizeof *part, err)))
                return NULL;
            *part->next = (struct calibration){.name = first->name,
                                               .id = first->id,
                                               .fingerprint = first->id,
                                               .text_format = first->text_format,
                                               .rows_digest = first->rows_digest};
        }
    }
    part->model_list = models;
    part->model_count = json_array_size(models);
    if (part->model_count < 1 || part->model_count > MAX_VIEWS)
        return fail(err, ERR_INPUT, "\"models\" must be a list of 1 to %d", MAX_VIEWS);
    for (size_t v = 0; v < part->model_count; v++)
        if (!read_model(&part->models[v], json_array_get(models, v), version, &first->arena, err))
            return NULL;
    for (size_t i = 0; i < json_array_size(questions); i++)
        count += json_equal(models_of(json_array_get(questions, i), first->json), models) != 0;
    part->fits = arena_alloc(&first->arena, count, sizeof *part->fits, err);
    part->logged = arena_alloc(&first->arena, MISMATCHES_LOGGED, sizeof *part->logged, err);
    return part->fits && part->logged ? part : NULL;
}

static bool read_fits(struct calibration *c, const json_t *list, size_t version, struct error *err)
{
    const struct question *earlier[MAX_FITS];
    size_t order[MAX_OPTIONS];

    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *json = json_array_get(list, i);
        struct calibration *part = part_for(c, models_of(json, c->json), version, err);

        if (!part)
            return false;

        struct fit *fit = &part->fits[part->fit_count++];
        if (!fit_file_read(fit, json, part, &c->arena, err))
            return fail_within(err, "question %zu (\"%.*s\")", i + 1, STR_BRIEF(fit->question.id));
        fit->record =
            read_record(json_object_get(json, "notes"), json_object_get(c->json, "notes"));
        earlier[i] = &fit->question;
        for (size_t j = 0; j < i; j++)
            if (questions_alike(earlier[i], earlier[j], ALIKE_EXACTLY, order))
                return fail(err, ERR_INPUT, "questions %zu and %zu are the same", j + 1, i + 1);
    }
    return true;
}

int calibration_compare_marks(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

    return (x > y) - (x < y);
}

static bool is_hex(struct str text, size_t digits)
{
    return text.length == digits && strspn(text.data, "0123456789abcdef") == digits;
}

static bool read_marks(struct calibration *c, const json_t *list, struct error *err)
{
    c->mark_count = json_array_size(list);
    c->marks = arena_alloc(&c->arena, c->mark_count, sizeof *c->marks, err);
    if (!c->marks)
        return false;
    for (size_t i = 0; i < c->mark_count; i++) {
        struct str hex = json_str(json_array_get(list, i));

        if (!is_hex(hex, STATE_MARK_DIGITS))
            return fail(err, ERR_INPUT, "\"fitted_states\" must hold strings of %d hex digits",
                        STATE_MARK_DIGITS);
        c->marks[i] = strtoull(hex.data, NULL, 16);
    }
    qsort(c->marks, c->mark_count, sizeof *c->marks, calibration_compare_marks);
    return true;
}

/* Of the values, so that line endings and indentation do not matter. */
static bool compute_id(struct calibration *c, struct error *err)
{
    CLEANUP(mem) char *text = json_dumps(c->json, JSON_COMPACT);

    if (!text)
        return fail(err, ERR_MEMORY, "out of memory");

    struct sha256 hash = sha256_begin();
    sha256_add(&hash, text, strlen(text));
    if (!sha256_end(&hash, &c->id, err))
        return false;
    c->id.hex[ID_DIGITS] = '\0';
    c->fingerprint = c->id;
    return true;
}

static bool read_document(struct calibration *c, struct error *err)
{
    static const char *const text_formats[] = {"plain", "auto", "email", "html", NULL};

    if (!str_is(json_str(json_object_get(c->json, "format")), CALIBRATION_FORMAT))
        return fail(err, ERR_INPUT, "not a calibration file; `umpire calibrate` makes those");

    struct fields f = fields_of(c->json, "the file", ERR_INPUT, err);
    size_t version = field_size(&f, "version", 1, INT_MAX);
    if (version > CALIBRATION_VERSION)
        return fail(err, ERR_INPUT, "its format is version %zu, which needs a newer umpire",
                    version);
    fields_allow(&f, (const char *const[]){"$schema", "format", "version", "models", "questions",
                                           "notes", version == 1 ? "fitted_states" : "rows_digest",
                                           version == 1 ? NULL : "text_format", NULL});
    c->text_format = text_formats[field_choice_or(&f, "text_format", text_formats, 0)];
    c->rows_digest = field_string_or(&f, "rows_digest", NULL);
    if (c->rows_digest && !is_hex(str_of(c->rows_digest), DIGEST_DIGITS)) /* it names a file */
        field_reject(&f, "rows_digest", "must be %d hex digits", DIGEST_DIGITS);
    field_list(&f, "models", 1, MAX_VIEWS);

    const json_t *questions = field_list(&f, "questions", 1, MAX_FITS);
    const json_t *marks = field_array(&f, "fitted_states");
    return f.ok && compute_id(c, err) && read_fits(c, questions, version, err) &&
           read_marks(c, marks, err);
}

/* Takes over `json`, which is NULL after a failure to parse it. */
static struct calibration *calibration_from(json_t *json, const char *name, struct error *err)
{
    CLEANUP(json) json_t *owned = json;
    CLEANUP(calibration) struct calibration *c = json ? mem_alloc(1, sizeof *c, err) : NULL;

    if (!c)
        return NULL;
    c->json = TAKE(owned);
    c->name = arena_str(&c->arena, str_of(name), err);
    if (c->name && read_document(c, err))
        return TAKE(c);
    if (err->kind != ERR_MEMORY)
        err->kind = ERR_INPUT; /* content_read() speaks of requests */
    return fail_within(err, "%s", name);
}

struct calibration *calibration_load(const char *path, struct error *err)
{
    return calibration_from(json_read(path, ERR_INPUT, err), path, err);
}

struct calibration *calibration_parse(struct str text, const char *name, struct error *err)
{
    return calibration_from(json_parse(text, name, ERR_INPUT, err), name, err);
}

void calibration_destroy(struct calibration *calibration)
{
    if (!calibration)
        return;
    json_decref(calibration->json);
    arena_cleanup(&calibration->arena);
    mem_free(calibration);
}
