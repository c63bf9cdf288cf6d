#include "rows/row.h"

#include "base/mem.h"
#include "rows/label_studio.h"
#include "rows/labels.h"

void row_cleanup(struct row *row)
{
    json_decref(row->record);
    json_decref(row->state);
    *row = (struct row){0};
}

void row_locate(const struct row *row, struct error *err)
{
    if (row->item > 0)
        error_prefix(err, "line %zu, item %zu", row->line, row->item);
    else
        error_prefix(err, "line %zu", row->line);
}

void row_blame(const char *name, size_t line, struct error *err)
{
    error_prefix(err, "%s, line %zu", name, line);
}

static bool fail_ambiguous(struct str name, struct str a, struct str b, struct error *err)
{
    return fail(err, ERR_INPUT, "both \"%.*s\" and \"%.*s\" could be \"%.*s\"; name one exactly",
                STR_BRIEF(a), STR_BRIEF(b), STR_BRIEF(name));
}

bool column_find(struct column *out, const json_t *header, struct str name, struct error *err)
{
    bool exact = false;

    *out = (struct column){.name = name, .header = header, .found = !header};
    for (size_t i = 0; i < json_array_size(header); i++)
        exact |= str_equal(json_str(json_array_get(header, i)), name);
    for (size_t i = 0; i < json_array_size(header); i++) {
        struct str title = json_str(json_array_get(header, i));
        struct str first = json_str(json_array_get(header, out->index));

        if (!(exact ? str_equal : label_names_alike)(title, name))
            continue;
        if (out->found && !str_equal(title, first))
            return fail_ambiguous(name, first, title, err);
        out->repeated = out->found;
        out->index = out->found ? out->index : i;
        out->found = true;
    }
    return true;
}

bool row_find_key(json_t **out, json_t *object, struct str name, struct error *err)
{
    struct str key, first = {0};
    json_t *value;

    if ((*out = json_object_getn(object, name.data, name.length)))
        return true;
    json_object_keylen_foreach (object, key.data, key.length, value) {
        if (!label_names_alike(key, name))
            continue;
        if (*out)
            return fail_ambiguous(name, first, key, err);
        *out = value;
        first = key;
    }
    return true;
}

static json_t *repeated_cells(const struct row *row, const struct column *column)
{
    const json_t *title = json_array_get(column->header, column->index);
    CLEANUP(json) json_t *cells = json_array();

    for (size_t i = column->index; i < json_array_size(row->record); i++) {
        json_t *cell = json_array_get(row->record, i);

        if (json_string_length(cell) > 0 && json_equal(json_array_get(column->header, i), title) &&
            json_array_append(cells, cell) != 0)
            return NULL;
    }
    return TAKE(cells);
}

bool row_value(json_t **out, const struct row *row, const struct column *column, struct error *err)
{
    json_t *value = column->found ? json_array_get(row->record, column->index) : NULL;

    *out = NULL;
    if (column->repeated)
        return (*out = repeated_cells(row, column)) || fail(err, ERR_MEMORY, "out of memory");
    if (!column->header && !row_find_key(&value, row->record, column->name, err))
        return false;
    if (!value && label_studio_data(row->record)) {
        if (!label_studio_choices(out, row->record, column->name, err))
            return false;
        if (*out)
            return true;
        if (!row_find_key(&value, label_studio_data(row->record), column->name, err))
            return false;
    }
    *out = json_incref(value);
    return true;
}
