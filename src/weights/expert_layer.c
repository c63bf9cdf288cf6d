#include "weights/expert_layer.h"

#include "base/numbers.h"
#include "weights/codebook_blocks.h"

enum { MXFP4_VALUES = 32, MXFP4_BYTES = 16 };

/* The pieces of one expert, as they are found. */
struct finder {
    struct loader *l;
    const struct expert_layer *layer;
    const struct expert_format *format;
    size_t expert;
    struct expert_piece pieces[EXPERT_PIECES];
    size_t piece_count;
};

/* `shape` opens with the number of experts. */
static const struct tensor *add_piece(struct finder *f, const char *name, struct tensor_shape shape)
{
    char own[128];
    const struct tensor *t;

    if (f->format->list) {
        snprintf(own, sizeof own, "%s%zu.%s", f->format->list, f->expert, name);
        t = loader_shaped(f->l, own, (struct tensor_shape){{shape.sizes[1], shape.sizes[2]}});
    } else {
        t = loader_shaped(f->l, name, shape);
    }

    size_t size = !t ? 0 : f->format->list ? t->size : t->size / f->layer->count;

    f->pieces[f->piece_count++] =
        (struct expert_piece){t, f->format->list ? 0 : f->expert * size, size};
    return t;
}

static struct expert_rows find_matrix(struct finder *f, const struct expert_names *names,
                                      size_t rows, size_t cols)
{
    struct expert_rows found = {.piece = f->piece_count, .step = 1, .value_step = 1};
    size_t count = f->layer->count, blocks = divide_up(cols, MXFP4_VALUES);
    const struct tensor *t;

    if (names->exponents) {
        t = add_piece(f, names->weight,
                      (struct tensor_shape){{count, rows, blocks, MXFP4_BYTES}, .is_bytes = true});
        add_piece(f, names->exponents,
                  (struct tensor_shape){{count, rows, blocks}, .is_bytes = true});
        if (t && cols % MXFP4_VALUES != 0)
            loader_reject(f->l, t, "has rows that are not whole MXFP4 blocks");
        found.has_exponents = true;
    } else if (f->format->transposed) {
        t = add_piece(f, names->weight, (struct tensor_shape){{count, cols, rows}});
        found.value_step = rows;
    } else {
        t = add_piece(f, names->weight, (struct tensor_shape){{count, rows, cols}});
    }
    found.type = t ? t->type : TENSOR_OTHER;
    return found;
}

static void set_rows(struct finder *f, struct expert_rows *rows, struct expert_rows found)
{
    if (f->expert > 0 && f->pieces[found.piece].tensor && found.type != rows->type)
        loader_reject(f->l, f->pieces[found.piece].tensor, "is not of the first expert's type");
    *rows = found;
}

static bool add_expert(struct expert_layer *layer, struct loader *l,
                       const struct expert_format *format, size_t expert)
{
    struct finder f = {l, layer, format, expert};
    size_t wide = layer->wide, width = layer->width;

    set_rows(&f, &layer->gate,
             find_matrix(&f, &format->gate, format->up.weight ? wide : 2 * wide, width));
    if (format->up.weight) {
        set_rows(&f, &layer->up, find_matrix(&f, &format->up, wide, width));
    } else {
        layer->gate.step = format->alternating ? 2 : 1;
        layer->up = layer->gate;
        layer->up.first = format->alternating ? 1 : wide;
    }
    set_rows(&f, &layer->down, find_matrix(&f, &format->down, width, wide));
    return loader_add_expert(l, f.pieces);
}

/* Fills columns `at` to `at + wide` of each expert's biases, from a [count, length] tensor. */
static void copy_biases(float *biases, const struct expert_layer *layer, const struct tensor *t,
                        const struct expert_rows *rows, size_t at, float *scratch)
{
    for (size_t e = 0; e < layer->count; e++) {
        tensor_fetch(t, e * t->shape[1], t->shape[1], scratch);
        for (size_t i = 0; i < layer->wide; i++)
            biases[e * 2 * layer->wide + at + i] = scratch[rows->first + i * rows->step];
    }
}

static const float *load_up_biases(const struct expert_layer *layer, struct loader *l,
                                   const struct expert_format *format)
{
    struct tensor_shape shape = {{layer->count, format->up.bias ? layer->wide : 2 * layer->wide}};
    const struct tensor *gate = loader_shaped(l, format->gate.bias, shape);
    const struct tensor *up = format->up.bias ? loader_shaped(l, format->up.bias, shape) : gate;
    float *biases = loader_alloc(l, layer->count + 1, 2 * layer->wide * sizeof *biases);

    if (!biases)
        return NULL;

    float *scratch = biases + layer->count * 2 * layer->wide;

    copy_biases(biases, layer, gate, &layer->gate, 0, scratch);
    copy_biases(biases, layer, up, &layer->up, layer->wide, scratch);
    return biases;
}

void expert_layer_load(struct expert_layer *layer, struct loader *l,
                       const struct expert_format *format)
{
    layer->cache = loader_begin_experts(l, layer->count);
    if (!layer->cache)
        return;
    layer->first = expert_cache_count(layer->cache);
    layer->precision = loader_precision(l);
    for (size_t e = 0; e < layer->count; e++)
        if (!add_expert(layer, l, format, e))
            return;
    loader_count_linear(l, 2 * layer->wide * layer->chosen, layer->width);
    loader_count_linear(l, layer->width * layer->chosen, layer->wide);
    if (format->gate.bias)
        layer->up_biases = load_up_biases(layer, l, format);
    if (format->down.bias)
        layer->down_biases = loader_floats(l, format->down.bias, layer->count * layer->width);
}

/* Only safetensors are stored so, and their types have one value to a block. */
static void decode_column(const struct expert_rows *rows, const uint8_t *first, size_t count,
                          float *out)
{
    size_t size = tensor_block(rows->type).bytes, stride = rows->value_step * size;
    uint8_t gathered[64 * sizeof(float)];

    for (size_t done = 0, run; (run = min_size(count - done, 64)) > 0; done += run) {
        for (size_t i = 0; i < run; i++)
            if (size == 2)
                memcpy(gathered + 2 * i, first + (done + i) * stride, 2);
            else
                memcpy(gathered + 4 * i, first + (done + i) * stride, 4);
        tensor_decode_blocks(rows->type, gathered, run, out + done);
    }
}

static void decode_row(const struct open_expert *e, const struct expert_rows *rows, size_t row,
                       size_t cols, float *out)
{
    const uint8_t *bytes = e->pieces[rows->piece];
    struct tensor_block block = tensor_block(rows->type);

    row = rows->first + row * rows->step;
    if (rows->has_exponents) {
        size_t blocks = cols / MXFP4_VALUES;

        codebook_decode_split_mxfp4(out, bytes + row * blocks * MXFP4_BYTES,
                                    e->pieces[rows->piece + 1] + row * blocks, blocks);
    } else if (rows->value_step > 1) {
        decode_column(rows, bytes + row * block.bytes, cols, out);
    } else {
        tensor_decode_blocks(rows->type, bytes + row * (cols / block.values) * block.bytes, cols,
                             out);
    }
}

static void decode_up(const void *expert, size_t row, float *out)
{
    const struct expert_layer *layer = ((const struct open_expert *)expert)->layer;

    if (row < layer->wide)
        decode_row(expert, &layer->gate, row, layer->width, out);
    else
        decode_row(expert, &layer->up, row - layer->wide, layer->width, out);
}

static void decode_down(const void *expert, size_t row, float *out)
{
    const struct expert_layer *layer = ((const struct open_expert *)expert)->layer;

    decode_row(expert, &layer->down, row, layer->wide, out);
}

bool expert_layer_take(struct open_expert *out, const struct expert_layer *layer, size_t expert)
{
    out->layer = layer;
    out->up = (struct linear){
        .outputs = 2 * layer->wide,
        .inputs = layer->width,
        .precision = layer->precision,
        .bias = layer->up_biases ? layer->up_biases + expert * 2 * layer->wide : NULL,
        .streamed = true,
        .source = {decode_up, out},
    };
    out->down = (struct linear){
        .outputs = layer->width,
        .inputs = layer->wide,
        .precision = layer->precision,
        .bias = layer->down_biases ? layer->down_biases + expert * layer->width : NULL,
        .streamed = true,
        .source = {decode_down, out},
    };
    return expert_cache_take(layer->cache, layer->first + expert, out->pieces);
}
