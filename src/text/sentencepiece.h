/* A C face for libsentencepiece, which has none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct error;
struct processor;

/* From a serialised ModelProto. */
struct processor *processor_create(const char *model, size_t size, struct error *err);
void processor_destroy(struct processor *processor);

/* `ids` has room for one id per byte. Safe from any thread. */
bool processor_encode(const struct processor *processor, const char *text, size_t length,
                      int32_t *ids, size_t *count, struct error *err);

#ifdef __cplusplus
}
#endif
