/* The GGUF format, versions 2 and 3. Strings, arrays and tensors point into the file's bytes.
 *
 *     struct fields f = fields_of(gguf_metadata(gguf), path, ERR_MODEL, err);
 *     size_t layers = field_size(&f, "llama.block_count", 1, 1024);
 *     const struct gguf_array *tokens = gguf_array(gguf, "tokenizer.ggml.tokens");
 */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "base/mem.h"
#include "weights/tensor.h"

/* `bytes` must outlive the result. `name` opens each error message. */
struct gguf *gguf_parse(struct str bytes, const char *name, struct error *err);

/* From a file's first bytes: the tensors have no data. False if the bytes are damaged; `*out` stays
 * NULL if they end too early to tell. */
bool gguf_parse_header(struct str bytes, const char *name, struct gguf **out, struct error *err);

void gguf_destroy(struct gguf *gguf);
DEFINE_CLEANUP(gguf)

struct tensor_list gguf_tensors(const struct gguf *gguf);

/* The bytes before the list of tensors. */
struct str gguf_metadata_bytes(const struct gguf *gguf);

/* Every value but the arrays, as one flat JSON object. A float that is not finite is null.
 * Strings are as the file has them, so they may not be UTF-8. */
const json_t *gguf_metadata(const struct gguf *gguf);

struct gguf_array {
    size_t count;
    const struct str *strings; /* NULL if it holds numbers or booleans */
    unsigned type;             /* of its items, in GGUF's numbering */
    const char *data;
};

/* NULL if the key is absent, is not an array or is an array of arrays. */
const struct gguf_array *gguf_array(const struct gguf *gguf, const char *key);

/* An object whose keys are those of all the arrays. */
const json_t *gguf_array_keys(const struct gguf *gguf);

/* Item `index`, below `count`, of an array: a boolean gives 0 or 1 and a string NaN. */
double gguf_number(const struct gguf_array *array, size_t index);
