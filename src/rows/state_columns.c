#include "rows/state_columns.h"

#include "base/buffer.h"
#include "base/log.h"
#include "base/mem.h"
#include "rows/label_studio.h"

#include <utf8proc.h>

/* In a help desk's export "state" is more often open or closed than the text, so it comes last. */
static const char *const USUAL_NAMES[] = {"text", "message", "body", "state"};

enum { LONGEST_STATUS = 24 };

void state_columns_init(struct state_columns *wanted)
{
    wanted->usual = wanted->count == 0;
    if (wanted->usual) {
        wanted->names = USUAL_NAMES;
        wanted->count = COUNT_OF(USUAL_NAMES);
    }
}

bool state_columns_find(struct state_columns *wanted, const json_t *header, struct error *err)
{
    wanted->columns = mem_alloc(wanted->count, sizeof *wanted->columns, err);
    for (size_t i = 0; wanted->columns && i < wanted->count; i++) {
        struct column *column = &wanted->columns[header && wanted->usual ? 0 : i];

        if (!column_find(column, header, str_of(wanted->names[i]), err))
            return false;
        if (!column->found && !wanted->usual)
            return fail(err, ERR_INPUT, "there is no column named \"%s\"", wanted->names[i]);
        if (column->found && header && wanted->usual) {
            wanted->count = 1;
            break;
        }
    }
    return wanted->columns;
}

void state_columns_cleanup(struct state_columns *wanted)
{
    mem_free(wanted->columns);
}

/* A repeated column, as Jira writes one for each comment, reads as paragraphs. */
static bool read_text(json_t **out, const struct row *row, const struct column *column,
                      struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    if (!row_value(out, row, column, err))
        return false;
    if (!column->repeated)
        return true;
    for (size_t i = 0; i < json_array_size(*out); i++) {
        buffer_add(&text, i ? STR("\n\n") : STR(""));
        buffer_add(&text, json_str(json_array_get(*out, i)));
    }
    json_decref(*out);
    *out = text.failed ? NULL : json_stringn_nocheck(buffer_str(&text).data, text.length);
    return *out || fail(err, ERR_MEMORY, "out of memory");
}

/* A cell that is a plain number becomes one, so that a head can use it. NULL: out of memory. */
static json_t *field_value(const struct row *row, json_t *cell)
{
    struct str text = json_str(cell);

    if (json_is_array(row->record) && text.length < 32) {
        json_error_t problem;
        CLEANUP(json) json_t *number = json_load_text(text, JSON_DECODE_ANY, &problem);

        if (json_is_number(number) || (!number && problem.text[0] == '\0'))
            return TAKE(number);
    }
    return json_incref(cell);
}

/* Such as "1,200.5", "1200,5" or "1 200". What "1,200" means depends on who wrote it. */
static bool looks_like_number(struct str text)
{
    bool digits = false;

    for (size_t i = 0; i < text.length;) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + i,
                                                 (utf8proc_ssize_t)(text.length - i), &code);
        utf8proc_category_t kind = utf8proc_category(code);

        if (size < 1 || (kind != UTF8PROC_CATEGORY_ND && kind != UTF8PROC_CATEGORY_ZS &&
                         !str_has(i == 0 ? STR("+-.,") : STR(".,'"), text.data[i])))
            return false;
        digits |= kind == UTF8PROC_CATEGORY_ND;
        i += (size_t)size;
    }
    return digits;
}

static bool read_object(struct state_columns *wanted, struct row *row, struct error *err)
{
    row->state = json_object();
    for (size_t i = 0; i < wanted->count; i++) {
        struct column *column = &wanted->columns[i];
        CLEANUP(json) json_t *cell = NULL;

        if (!read_text(&cell, row, column, err))
            return false;
        if (!cell)
            return fail(err, ERR_INPUT, "it has no \"%s\"", column->name.data);

        json_t *value = field_value(row, cell);
        if (json_object_set_new(row->state, column->name.data, value) != 0)
            return fail(err, ERR_MEMORY, "out of memory");
        if (column->header && !column->warned && looks_like_number(json_str(value))) {
            log_warning("%s, line %zu: \"%.*s\" in \"%s\" is read as text, as are others like it; "
                        "a number is written as 1200.5",
                        wanted->file, row->line, STR_BRIEF(json_str(value)), column->name.data);
            column->warned = true;
        }
    }
    return true;
}

static bool has_three_words(struct str text)
{
    size_t spaces = 0;

    for (size_t i = 0; i < text.length && spaces < 2; i++)
        spaces += text.data[i] == ' ';
    return spaces == 2;
}

/* Fails if "state" has held only a word or two so far, beside a cell that holds more. */
static bool check_not_status(struct state_columns *wanted, const struct row *row,
                             const json_t *header, struct error *err)
{
    struct str state = json_str(row->state), key, other = {0};
    json_t *value;
    size_t i;

    wanted->state_is_text |= json_is_object(row->state) || json_is_array(row->state) ||
                             state.length > LONGEST_STATUS || has_three_words(state);
    if (wanted->state_is_text || state.length == 0)
        return true;
    json_object_keylen_foreach (row->record, key.data, key.length, value)
        if (json_string_length(value) > state.length && has_three_words(json_str(value)))
            other = key;
    json_array_foreach (row->record, i, value)
        if (json_string_length(value) > state.length && has_three_words(json_str(value)))
            other = json_str(json_array_get(header, i));
    return !other.data ||
           fail(err, ERR_INPUT,
                "its \"state\" is only \"%.*s\", and \"%.*s\" looks more like the text; name one "
                "with --text-column",
                STR_BRIEF(state), STR_BRIEF(other));
}

/* To a request "state" is the text, and to a help desk the status, so a row must not have both. */
static bool check_no_state(const struct row *row, const struct column *text, struct error *err)
{
    json_t *data = label_studio_data(row->record), *state;

    if (!row_find_key(&state, data ? data : row->record, STR("state"), err))
        return false;
    return !state || json_is_null(state) || json_equal(state, row->state) ||
           fail(err, ERR_INPUT,
                "it has both \"state\" and \"%s\"; name the one to read with --text-column",
                text->name.data);
}

bool state_columns_read(struct state_columns *wanted, struct row *row, struct error *err)
{
    const struct column *column = wanted->columns, *end = column + wanted->count;

    if (!wanted->usual && wanted->count > 1)
        return read_object(wanted, row, err);
    for (; column < end; column++) {
        if (!read_text(&row->state, row, column, err))
            return false;
        if (row->state && wanted->usual && str_is(column->name, "state"))
            return check_not_status(wanted, row, column->header, err);
        if (row->state)
            return !wanted->usual || check_no_state(row, column, err);
    }
    return fail(err, ERR_INPUT, "it has no \"%s\"; --text-column names another key",
                wanted->usual ? "state\" or \"text" : wanted->names[0]);
}
