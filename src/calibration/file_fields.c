#include "calibration/file_fields.h"

struct fields fields_known(const json_t *object, const char *place, const char *const *keys,
                           struct error *err)
{
    struct fields f = fields_of(object, place, ERR_INPUT, err);

    fields_allow(&f, keys);
    return f;
}

const json_t *field_list(struct fields *f, const char *key, size_t least, size_t most)
{
    const json_t *list = field_array(f, key);

    if (json_array_size(list) >= least && json_array_size(list) <= most)
        return list;
    if (least == most)
        field_reject(f, key, "must be a list of %zu", least);
    else
        field_reject(f, key, "must be a list of %zu to %zu", least, most);
    return NULL;
}

void field_names(struct fields *f, const char *key, size_t least, size_t most, const char **names)
{
    const json_t *list = field_list(f, key, least, most);

    for (size_t i = 0; i < json_array_size(list); i++)
        if (!(names[i] = json_string_value(json_array_get(list, i))))
            field_reject(f, key, "must hold strings");
}

static bool read_numbers(float *out, const json_t *list, size_t count)
{
    if (json_array_size(list) != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, i);
        double number = json_number_value(item);

        if (!json_is_number(item) || number < -LARGEST_WEIGHT || number > LARGEST_WEIGHT)
            return false;
        out[i] = (float)number;
    }
    return true;
}

const float *field_matrix(struct fields *f, const char *key, size_t rows, size_t columns,
                          struct arena *arena)
{
    const json_t *list = field_get(f, key) ? field_list(f, key, rows, rows) : NULL;
    bool ok = columns > 0;

    if (!list || !f->ok)
        return NULL;
    for (size_t r = 0; ok && r < rows; r++) /* before trusting the size */
        ok = json_array_size(json_array_get(list, r)) == columns;

    float *matrix = ok ? arena_alloc(arena, rows * columns, sizeof *matrix, f->err) : NULL;
    if (ok && !matrix)
        f->ok = false;
    for (size_t r = 0; matrix && ok && r < rows; r++)
        ok = read_numbers(matrix + r * columns, json_array_get(list, r), columns);
    if (!ok)
        field_reject(f, key, "must hold %zu numbers for each option", columns);
    return matrix;
}

const float *field_numbers(struct fields *f, const char *key, size_t count, struct arena *arena)
{
    float *numbers = field_get(f, key) ? arena_alloc(arena, count, sizeof *numbers, f->err) : NULL;

    if (field_get(f, key) && !numbers)
        f->ok = false;
    if (numbers && !read_numbers(numbers, field_get(f, key), count))
        field_reject(f, key, "must hold %zu numbers", count);
    return numbers;
}
