#include "train/safetensors_write.h"

#include "api/dumps.h"
#include "base/mem.h"
#include "base/numbers.h"

#include <stdint.h>

enum { ALIGNMENT = 8, PIECE_BYTES = 1 << 16 };

static void write_header(struct buffer *out, const struct tensor *tensors, size_t count)
{
    size_t offset = 0;

    buffer_add(out, STR("{\"__metadata__\":{\"format\":\"pt\"}")); /* transformers needs it */
    for (const struct tensor *t = tensors; t < tensors + count; offset += t++->size) {
        buffer_add_char(out, ',');
        dumps_string(out, str_of(t->name));
        buffer_printf(out, ":{\"dtype\":\"%s\",\"shape\":[", t->type_name);
        for (size_t i = 0; i < t->rank; i++)
            buffer_printf(out, "%s%zu", i > 0 ? "," : "", t->shape[i]);
        buffer_printf(out, "],\"data_offsets\":[%zu,%zu]}", offset, offset + t->size);
    }
    buffer_add_char(out, '}');
    buffer_printf(out, "%*s", (int)(round_up(out->length, ALIGNMENT) - out->length), "");
}

static bool write_values(FILE *stream, const char *name, const struct tensor *t, struct error *err)
{
    char piece[PIECE_BYTES];

    if (!t->file)
        return stream_write(stream, name, (struct str){t->data, t->size}, err);
    for (size_t done = 0; done < t->size; done += sizeof piece) {
        size_t size = min_size(sizeof piece, t->size - done);

        if (!mapping_copy(t->file, (const char *)t->data + done, size, piece))
            return fail(err, ERR_MODEL, "cannot read the tensor %s: its file has changed", t->name);
        if (!stream_write(stream, name, (struct str){piece, size}, err))
            return false;
    }
    return true;
}

bool safetensors_write(FILE *stream, const char *name, const struct tensor *tensors, size_t count,
                       struct error *err)
{
    CLEANUP(buffer) struct buffer header = {0};

    write_header(&header, tensors, count);

    uint64_t length = header.length; /* little-endian, as on every CPU that umpire runs on */
    bool ok = buffer_check(&header, err) &&
              stream_write(stream, name, (struct str){(const char *)&length, sizeof length}, err) &&
              stream_write(stream, name, buffer_str(&header), err);

    for (size_t i = 0; ok && i < count; i++)
        ok = write_values(stream, name, &tensors[i], err);
    return ok;
}
