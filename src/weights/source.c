#include "weights/source.h"

#include "base/host.h"

void source_decode(const void *source, size_t row, float *out)
{
    const struct source *s = source;
    const struct source_part *part = s->parts;

    for (; row >= part->rows; part++)
        row -= part->rows;
    if (part->row_order)
        row = part->row_order[row];

    size_t first = part->first + row * part->row_step;
    if (part->value_step == 1) {
        tensor_decode(part->tensor, first, s->cols, out);
        return;
    }
    for (size_t i = 0; i < s->cols; i++)
        tensor_decode(part->tensor, first + i * part->value_step, 1, out + i);
}

void source_look_up(const void *source, size_t row, float *out)
{
    const struct source *s = source;

    tensor_fetch(s->parts[0].tensor, row * s->cols, s->cols, out);
}

size_t source_size(const struct source *source)
{
    size_t size = 0;

    for (size_t i = 0; i < SOURCE_PARTS && source->parts[i].tensor; i++)
        size += source->parts[i].tensor->size;
    return size;
}

void source_release(const void *source)
{
    const struct source *s = source;

    /* The whole file, since reading a tensor also maps parts of its neighbours. */
    for (size_t i = 0; i < SOURCE_PARTS && s->parts[i].tensor; i++)
        host_pages_release(s->parts[i].tensor->file->data, s->parts[i].tensor->file->size);
}
