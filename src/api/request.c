#include "api/reader.h"

#include "api/batch_split.h"
#include "base/mem.h"
#include "base/numbers.h"

static const struct place BODY = {0};

static bool read_model(struct reader *r, const json_t *json, struct request *out)
{
    out->model = json_str(json);
    return !json || json_is_null(json) || json_is_string(json) ||
           reader_reject_field(r, place_key(BODY, STR("model")), "string_type",
                               "Input should be a string");
}

/* Other unknown keys are ignored, but an answer that never saw the pictures would mislead. */
static bool refuse_attachments(struct reader *r, const json_t *json)
{
    static const char *const keys[] = {"assets", "images", "files"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = json_object_get(json, keys[i]);

        if (json_object_size(value) > 0 || json_array_size(value) > 0)
            return reader_reject_usage(r, place_key(BODY, str_of(keys[i])),
                                       "Invalid request. umpire reads text only.");
    }
    return true;
}

static bool read_settings(struct reader *r, const json_t *json, struct request *out)
{
    static const char *const keys[] = {"min_confidence", "yes_above", "no_below", "long_state",
                                       "text_format",    "language",  NULL};
    struct fields f = fields_of(json_is_null(json) ? NULL : json, "", ERR_REQUEST, r->err);

    fields_allow(&f, keys);
    out->thresholds = thresholds_read(&f);
    out->long_state = request_enum_read(&f, "long_state", long_state_names);
    out->text_format = request_enum_read(&f, "text_format", text_format_names);
    out->language = str_of(field_string_or(&f, "language", ""));
    return reader_accept_fields(r, place_key(BODY, STR("x_umpire")), &f);
}

static bool read_state(struct reader *r, const json_t *json, struct request *out)
{
    return reader_content(r, place_key(BODY, STR("state")), json, &out->state);
}

static bool read_all_but_state(struct reader *r, const json_t *json, struct request *out)
{
    return read_model(r, json_object_get(json, "model"), out) && refuse_attachments(r, json) &&
           reader_questions(r, json_object_get(json, "questions"), out) &&
           read_settings(r, json_object_get(json, "x_umpire"), out);
}

static bool expect_body(struct reader *r, const json_t *json)
{
    return json_is_object(json) || reader_reject_field(r, BODY, "model_attributes_type",
                                                       "A request should be a JSON object");
}

static bool read_request(struct reader *r, const json_t *json, struct request *out)
{
    *out = (struct request){0};
    return expect_body(r, json) && read_state(r, json_object_get(json, "state"), out) &&
           read_all_but_state(r, json, out);
}

bool content_read(struct content *out, const json_t *json, struct arena *arena, struct error *err)
{
    return reader_optional_content(&(struct reader){arena, &(struct fault){0}, err}, BODY, json,
                                   out);
}

bool questions_read(struct request *request, const json_t *json, struct arena *arena,
                    struct error *err)
{
    return reader_questions(&(struct reader){arena, &(struct fault){0}, err}, json, request);
}

bool state_read(struct request *request, const json_t *json, struct arena *arena, struct error *err)
{
    return read_state(&(struct reader){arena, &(struct fault){0}, err}, json, request);
}

bool request_read(struct request *request, const json_t *json, struct arena *arena,
                  struct error *err)
{
    return read_request(&(struct reader){arena, &(struct fault){0}, err}, json, request);
}

size_t request_footprint(struct str bytes)
{
    const size_t value_bytes = 320; /* an empty object, jansson's largest value */
    const size_t copies = 3;        /* jansson's, and two while it is read or written as text */

    return copies * bytes.length +
           min_size(json_count_values(bytes), MAX_JSON_VALUES) * value_bytes;
}

static bool reject_json(struct reader *r, struct place at, struct str bytes,
                        const json_error_t *problem)
{
    struct error said;

    if (problem->text[0] == '\0')
        return fail(r->err, ERR_MEMORY, "out of memory");
    if (bytes.length > 0 && memchr(bytes.data, '\0', bytes.length))
        return reader_reject_text(r, at,
                                  "The request is not UTF-8 text. It has NUL bytes, as UTF-16 and "
                                  "compressed data do.");
    error_set(&said, ERR_REQUEST, "Bad JSON at line %d, column %d: %s", problem->line,
              problem->column, problem->text);
    switch (json_error_code(problem)) {
    case json_error_invalid_utf8:
        return reader_reject_text(r, at, "The request is not UTF-8 (line %d, byte %d).",
                                  problem->line, problem->position);
    case json_error_numeric_overflow:
        return reader_reject_text(r, at, "%s. Send such a number as a string.", said.message);
    case json_error_stack_overflow:
        return reader_reject_text(r, at, "JSON is nested more than %d levels deep.",
                                  MAX_CONTENT_DEPTH);
    default:
        return reader_reject_field(r, at, "json_invalid", said.message);
    }
}

static bool load_json(struct reader *r, struct place at, struct str bytes, json_t **out)
{
    json_error_t problem;

    *out =
        json_load_text(bytes, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    return *out || reject_json(r, at, bytes, &problem);
}

static bool parse_json(struct reader *r, struct str bytes, json_t **out)
{
    if (json_count_values(bytes) > MAX_JSON_VALUES) /* each takes up to 80 times its bytes */
        return fail(r->err, ERR_TOO_LONG, "the request has more than %d JSON values",
                    MAX_JSON_VALUES);
    return load_json(r, BODY, str_without_bom(bytes), out);
}

bool request_parse(struct parsed *out, struct str bytes, struct error *err)
{
    struct reader r = {&out->arena, &out->fault, err};

    return parse_json(&r, bytes, &out->json) && read_request(&r, out->json, &out->request);
}

bool object_parse(struct parsed *out, struct str bytes, struct error *err)
{
    struct reader r = {&out->arena, &out->fault, err};

    return parse_json(&r, bytes, &out->json) && expect_body(&r, out->json);
}

/* Parses the body with its states blanked, so that an error keeps its line. */
static bool parse_without_states(struct reader *r, struct str bytes, struct str first,
                                 struct str last, json_t **out)
{
    CLEANUP(buffer) struct buffer blanked = {0};

    buffer_add(&blanked, bytes);
    if (!buffer_check(&blanked, r->err))
        return false;
    for (const char *c = first.data; c < last.data + last.length; c++)
        blanked.data[c - bytes.data] = *c == '\n' ? '\n' : ' ';
    return parse_json(r, buffer_str(&blanked), out);
}

/* For a body that does not parse, perhaps only because of a state. If its states cannot be told
 * apart, the error stands. */
static bool parse_states_apart(struct reader *r, struct str bytes, struct parsed *out)
{
    size_t count = batch_split(bytes, NULL);
    struct str *texts = count > 0 ? arena_alloc(r->arena, count, sizeof *texts, r->err) : NULL;

    if (!texts)
        return false;
    batch_split(bytes, texts);
    if (!parse_without_states(r, bytes, texts[0], texts[count - 1], &out->json))
        return false;
    for (size_t i = 0; i < count; i++) {
        json_t *state;
        bool is_valid = load_json(r, BODY, texts[i], &state);

        if (!is_valid && r->err->kind != ERR_REQUEST)
            return false;
        if (json_array_append_new(json_object_get(out->json, "states"),
                                  is_valid ? state : json_null()) != 0)
            return fail(r->err, ERR_MEMORY, "out of memory");
        texts[i].data = is_valid ? NULL : arena_str(r->arena, texts[i], r->err);
        if (!is_valid && !texts[i].data)
            return false;
    }
    out->invalid_states = texts;
    return true;
}

bool request_parse_batch(struct parsed *out, struct str bytes, struct error *err)
{
    struct reader r = {&out->arena, &out->fault, err};
    bool is_parsed = parse_json(&r, bytes, &out->json) ||
                     (err->kind == ERR_REQUEST && parse_states_apart(&r, bytes, out));

    if (!is_parsed || !expect_body(&r, out->json))
        return false;

    const json_t *states = json_object_get(out->json, "states");
    out->state_count = json_array_size(states);
    return reader_expect_array(&r, place_key(BODY, STR("states")), states) &&
           read_all_but_state(&r, out->json, &out->request);
}

bool request_read_batch_state(struct content *out, struct parsed *batch, size_t index,
                              struct error *err)
{
    struct reader r = {&batch->arena, &batch->fault, err};
    struct place at = place_index(place_key(BODY, STR("states")), index);
    CLEANUP(json) json_t *never_valid = NULL;

    /* Parsed again for its fault, which is too large to keep for each state. */
    if (batch->invalid_states && batch->invalid_states[index].data)
        return load_json(&r, at, batch->invalid_states[index], &never_valid);
    return reader_content(&r, at, json_array_get(json_object_get(batch->json, "states"), index),
                          out);
}

void parsed_cleanup(struct parsed *parsed)
{
    json_decref(parsed->json);
    arena_cleanup(&parsed->arena);
    *parsed = (struct parsed){0};
}
