#include "weights/gguf.h"

#include "base/fields.h"
#include "base/numbers.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

enum value_type { U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64, TYPE_COUNT };

/* For a string and an array, the least that one takes. */
static const size_t value_sizes[TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

enum {
    MOST_DIMENSIONS = 4,
    MOST_NESTING = 8,
    MOST_ENTRIES = 1 << 16, /* of keys, and of tensors; real files have a few thousand at most */
    LEAST_KEY_BYTES = 13,
    LEAST_TENSOR_BYTES = 24,
};

/* By ggml's numbering. Those without a type are named only so that they can be refused by name. */
static const struct {
    const char *name;
    enum tensor_type type;
} tensor_types[] = {
    [0] = {"F32", TENSOR_F32},
    [1] = {"F16", TENSOR_F16},
    [2] = {"Q4_0", TENSOR_Q4_0},
    [3] = {"Q4_1", TENSOR_Q4_1},
    [6] = {"Q5_0", TENSOR_Q5_0},
    [7] = {"Q5_1", TENSOR_Q5_1},
    [8] = {"Q8_0", TENSOR_Q8_0},
    [9] = {"Q8_1"},
    [10] = {"Q2_K", TENSOR_Q2_K},
    [11] = {"Q3_K", TENSOR_Q3_K},
    [12] = {"Q4_K", TENSOR_Q4_K},
    [13] = {"Q5_K", TENSOR_Q5_K},
    [14] = {"Q6_K", TENSOR_Q6_K},
    [15] = {"Q8_K"},
    [16] = {"IQ2_XXS", TENSOR_IQ2_XXS},
    [17] = {"IQ2_XS", TENSOR_IQ2_XS},
    [18] = {"IQ3_XXS", TENSOR_IQ3_XXS},
    [19] = {"IQ1_S", TENSOR_IQ1_S},
    [20] = {"IQ4_NL", TENSOR_IQ4_NL},
    [21] = {"IQ3_S", TENSOR_IQ3_S},
    [22] = {"IQ2_S", TENSOR_IQ2_S},
    [23] = {"IQ4_XS", TENSOR_IQ4_XS},
    [24] = {"I8"},
    [25] = {"I16"},
    [26] = {"I32"},
    [27] = {"I64"},
    [28] = {"F64"},
    [29] = {"IQ1_M", TENSOR_IQ1_M},
    [30] = {"BF16", TENSOR_BF16},
    [34] = {"TQ1_0"},
    [35] = {"TQ2_0"},
    [39] = {"MXFP4", TENSOR_MXFP4},
};

struct gguf {
    struct arena arena;
    json_t *metadata;
    json_t *array_places; /* each array's key, with its index in `arrays` or null if it is nested */
    struct gguf_array *arrays;
    struct tensor_list tensors;
    struct str metadata_bytes;
};

/* What is still unread. */
struct cursor {
    struct str rest;
    struct error *err;
    bool header_only, ran_out;
};

static bool check_room(struct cursor *c, uint64_t count, size_t size)
{
    c->ran_out = count > c->rest.length / size;
    if (c->ran_out)
        return fail(c->err, ERR_MODEL, "the file is truncated, or a length in it is damaged");
    return true;
}

static const char *take(struct cursor *c, uint64_t count, size_t size)
{
    const char *start = c->rest.data;

    if (!check_room(c, count, size))
        return NULL;
    c->rest = (struct str){start + count * size, c->rest.length - count * size};
    return start;
}

static bool take_unsigned(struct cursor *c, size_t size, uint64_t *out)
{
    const char *bytes = take(c, 1, size);

    *out = 0;
    if (bytes)
        memcpy(out, bytes, size);
    return bytes;
}

static bool take_string(struct cursor *c, struct str *out)
{
    uint64_t length;

    if (!take_unsigned(c, 8, &length))
        return false;
    *out = (struct str){take(c, length, 1), length};
    return out->data;
}

static bool take_type(struct cursor *c, unsigned *out)
{
    uint64_t type;

    if (!take_unsigned(c, 4, &type))
        return false;
    *out = (unsigned)type;
    return type < TYPE_COUNT || fail(c->err, ERR_MODEL, "its type, %u, is unknown", *out);
}

double gguf_number(const struct gguf_array *array, size_t index)
{
    union {
        uint64_t u64;
        int64_t i64;
        int32_t i32;
        int16_t i16;
        int8_t i8;
        float f32;
        double f64;
    } value = {0};
    size_t size = value_sizes[array->type];

    if (array->strings)
        return NAN;
    memcpy(&value, array->data + index * size, size);
    switch (array->type) {
    case I8:
        return value.i8;
    case I16:
        return value.i16;
    case I32:
        return value.i32;
    case I64:
        return (double)value.i64;
    case F32:
        return value.f32;
    case F64:
        return value.f64;
    case BOOL:
        return value.u64 != 0;
    default:
        return (double)value.u64;
    }
}

static json_t *number_json(unsigned type, const char *bytes)
{
    double value = gguf_number(&(struct gguf_array){.type = type, .data = bytes}, 0);

    if (type == BOOL)
        return json_boolean(value != 0);
    if (type != F32 && type != F64 && fabs(value) < 0x1p53)
        return json_integer((json_int_t)value);
    return isfinite(value) ? json_real(value) : json_null();
}

static bool take_array(struct cursor *c, struct gguf_array *array, struct arena *arena, int depth)
{
    uint64_t count;

    *array = (struct gguf_array){0};
    if (depth == MOST_NESTING)
        return fail(c->err, ERR_MODEL, "its arrays are nested too deeply");
    if (!take_type(c, &array->type) || !take_unsigned(c, 8, &count) ||
        !check_room(c, count, value_sizes[array->type]))
        return false;
    array->count = count;

    if (array->type == STRING) {
        struct str *strings = arena_alloc(arena, count, sizeof *strings, c->err);

        for (size_t i = 0; strings && i < count; i++)
            if (!take_string(c, &strings[i]))
                return false;
        array->strings = strings;
        return strings;
    }
    if (array->type == ARRAY) {
        for (size_t i = 0; i < count; i++)
            if (!take_array(c, &(struct gguf_array){0}, arena, depth + 1))
                return false;
        return true;
    }
    array->data = take(c, count, value_sizes[array->type]);
    return array->data;
}

static bool put(json_t *object, const char *key, json_t *value, struct error *err)
{
    return json_object_set_new_nocheck(object, key, value) == 0 ||
           fail(err, ERR_MEMORY, "out of memory");
}

static bool take_value(struct gguf *gguf, struct cursor *c, const char *key)
{
    unsigned type;

    if (json_object_get(gguf->metadata, key) || json_object_get(gguf->array_places, key))
        return fail(c->err, ERR_MODEL, "it is given twice");
    if (!take_type(c, &type))
        return false;

    if (type == ARRAY) {
        size_t place = json_object_size(gguf->array_places);
        struct gguf_array *array = &gguf->arrays[place];

        return take_array(c, array, &gguf->arena, 0) &&
               put(gguf->array_places, key,
                   array->type == ARRAY ? json_null() : json_integer((json_int_t)place), c->err);
    }
    if (type == STRING) {
        struct str text;

        return take_string(c, &text) &&
               put(gguf->metadata, key, json_stringn_nocheck(text.data, text.length), c->err);
    }
    const char *bytes = take(c, 1, value_sizes[type]);
    return bytes && put(gguf->metadata, key, number_json(type, bytes), c->err);
}

static const char *take_name(struct cursor *c, struct arena *arena)
{
    struct str name;

    if (!take_string(c, &name))
        return NULL;
    if (name.length == 0 || name.length > UINT16_MAX || memchr(name.data, '\0', name.length))
        return fail(c->err, ERR_MODEL, "its name is damaged");
    return arena_str(arena, name, c->err);
}

static bool take_metadata(struct gguf *gguf, struct cursor *c, size_t count)
{
    gguf->metadata = json_object();
    gguf->array_places = json_object();
    gguf->arrays = arena_alloc(&gguf->arena, count, sizeof *gguf->arrays, c->err);
    if (!gguf->metadata || !gguf->array_places || !gguf->arrays)
        return fail(c->err, ERR_MEMORY, "out of memory");

    for (size_t i = 0; i < count; i++) {
        const char *key = take_name(c, &gguf->arena);

        if (!key)
            return fail_within(c->err, "key %zu", i + 1);
        if (!take_value(gguf, c, key))
            return fail_within(c->err, "key %.120s", key);
    }
    return true;
}

static bool take_tensor(struct cursor *c, struct tensor *tensor, uint64_t *offset)
{
    uint64_t rank, size, type;

    if (!take_unsigned(c, 4, &rank))
        return false;
    if (rank > MOST_DIMENSIONS)
        return fail(c->err, ERR_MODEL, "it has more than %d dimensions", MOST_DIMENSIONS);
    tensor->rank = rank;
    for (size_t i = rank; i-- > 0;) { /* the file lists the innermost first */
        if (!take_unsigned(c, 8, &size))
            return false;
        tensor->shape[i] = size;
    }
    if (!take_unsigned(c, 4, &type) || !take_unsigned(c, 8, offset))
        return false;

    bool named = type < COUNT_OF(tensor_types) && tensor_types[type].name;
    tensor->type = named ? tensor_types[type].type : TENSOR_OTHER;
    tensor->type_name = named ? tensor_types[type].name : "an unknown type";

    size_t row = rank > 0 ? tensor->shape[rank - 1] : 1;
    if (tensor->type != TENSOR_OTHER && row % tensor_block(tensor->type).values != 0)
        return fail(c->err, ERR_MODEL, "its rows are not whole %s blocks", tensor->type_name);
    return tensor_measure(tensor) || fail(c->err, ERR_MODEL, "its shape is impossibly large");
}

/* Tensors lie in the order of their list, parted only by padding, as ggml also demands. */
static bool place_tensors(struct tensor_list list, const uint64_t *offsets, struct str data,
                          size_t alignment, struct error *err)
{
    size_t next = 0;
    bool exact = true; /* the size of an unknown type is unknown */

    for (size_t i = 0; i < list.count; i++) {
        struct tensor *tensor = &list.items[i];

        if (exact ? offsets[i] != next : offsets[i] < next)
            return fail(err, ERR_MODEL, "tensor %.120s does not start where the one before it ends",
                        tensor->name);
        if (offsets[i] > data.length || tensor->size > data.length - offsets[i])
            return fail(err, ERR_MODEL, "tensor %.120s ends after the file, which is truncated",
                        tensor->name);
        tensor->data = data.data + offsets[i];
        next = round_up(offsets[i] + tensor->size, alignment);
        exact = tensor->type != TENSOR_OTHER;
    }
    return true;
}

static bool take_tensors(struct gguf *gguf, struct cursor *c, size_t count, size_t file_size)
{
    struct tensor *tensors = arena_alloc(&gguf->arena, count, sizeof *tensors, c->err);
    uint64_t *offsets = arena_alloc(&gguf->arena, count, sizeof *offsets, c->err);

    if (!tensors || !offsets)
        return false;
    gguf->tensors = (struct tensor_list){tensors, count};
    for (size_t i = 0; i < count; i++) {
        tensors[i].name = take_name(c, &gguf->arena);
        if (!tensors[i].name)
            return fail_within(c->err, "tensor %zu", i + 1);
        if (!take_tensor(c, &tensors[i], &offsets[i]))
            return fail_within(c->err, "tensor %.120s", tensors[i].name);
    }

    struct fields f = fields_of(gguf->metadata, "metadata", ERR_MODEL, c->err);
    size_t alignment = field_size_or(&f, "general.alignment", 1, 1 << 30, 32);
    size_t header = file_size - c->rest.length;

    /* A file of metadata alone may end without the padding. */
    return f.ok && (count == 0 || c->header_only ||
                    (take(c, round_up(header, alignment) - header, 1) &&
                     place_tensors(gguf->tensors, offsets, c->rest, alignment, c->err)));
}

static bool take_file(struct gguf *gguf, struct cursor *c)
{
    struct str bytes = c->rest;
    struct error *err = c->err;
    uint64_t magic, version, tensors, keys;

    if (!take_unsigned(c, 4, &magic))
        return false;
    if (memcmp(&magic, "GGUF", 4) != 0)
        return fail(err, ERR_MODEL, "it is not a GGUF file");
    if (!take_unsigned(c, 4, &version))
        return false;
    if (version == 2 << 24 || version == 3 << 24)
        return fail(err, ERR_MODEL, "it is big-endian; only little-endian GGUF files are read");
    if (version != 2 && version != 3)
        return fail(err, ERR_MODEL, "it is GGUF version %u; versions 2 and 3 are read",
                    (unsigned)version);
    if (!take_unsigned(c, 8, &tensors) || !take_unsigned(c, 8, &keys) ||
        !check_room(c, tensors, LEAST_TENSOR_BYTES) || !check_room(c, keys, LEAST_KEY_BYTES))
        return false;
    if (tensors > MOST_ENTRIES || keys > MOST_ENTRIES)
        return fail(err, ERR_MODEL, "it claims more than %d keys or tensors", MOST_ENTRIES);
    if (!take_metadata(gguf, c, keys))
        return false;
    gguf->metadata_bytes = (struct str){bytes.data, bytes.length - c->rest.length};
    return take_tensors(gguf, c, tensors, bytes.length);
}

struct gguf *gguf_parse(struct str bytes, const char *name, struct error *err)
{
    CLEANUP(gguf) struct gguf *gguf = mem_alloc(1, sizeof *gguf, err);

    if (!gguf || !take_file(gguf, &(struct cursor){bytes, err}))
        return fail_within(err, "%s", name);
    return TAKE(gguf);
}

bool gguf_parse_header(struct str bytes, const char *name, struct gguf **out, struct error *err)
{
    CLEANUP(gguf) struct gguf *gguf = mem_alloc(1, sizeof *gguf, err);
    struct cursor c = {bytes, err, .header_only = true};

    *out = gguf && take_file(gguf, &c) ? TAKE(gguf) : NULL;
    return *out || c.ran_out || fail_within(err, "%s", name);
}

void gguf_destroy(struct gguf *gguf)
{
    if (!gguf)
        return;
    json_decref(gguf->metadata);
    json_decref(gguf->array_places);
    arena_cleanup(&gguf->arena);
    mem_free(gguf);
}

struct tensor_list gguf_tensors(const struct gguf *gguf)
{
    return gguf->tensors;
}

struct str gguf_metadata_bytes(const struct gguf *gguf)
{
    return gguf->metadata_bytes;
}

const json_t *gguf_metadata(const struct gguf *gguf)
{
    return gguf->metadata;
}

const struct gguf_array *gguf_array(const struct gguf *gguf, const char *key)
{
    const json_t *place = json_object_get(gguf->array_places, key);

    return json_is_integer(place) ? &gguf->arrays[json_integer_value(place)] : NULL;
}

const json_t *gguf_array_keys(const struct gguf *gguf)
{
    return gguf->array_places;
}
