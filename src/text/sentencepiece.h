/* A C face for libsentencepiece, which has none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct error;
struct sentencepiece_model;

/* From a serialised ModelProto. */
struct sentencepiece_model *sentencepiece_create(const char *model, size_t size, struct error *err);
void sentencepiece_destroy(struct sentencepiece_model *processor);

/* `ids` has room for one id per byte. Safe from any thread. */
bool sentencepiece_encode(const struct sentencepiece_model *processor, const char *text,
                          size_t length, int32_t *ids, size_t *count, struct error *err);

#ifdef __cplusplus
}
#endif
