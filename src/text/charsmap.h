/* A "Precompiled" normaliser: SentencePiece's table of replacements, applied as the `tokenizers`
 * library applies it. libsentencepiece trusts the table's offsets, so it is walked here. */
#pragma once

#include "base/buffer.h"
#include "base/mem.h"

struct charsmap *charsmap_create(struct str base64, struct error *err);
void charsmap_destroy(struct charsmap *map);
DEFINE_CLEANUP(charsmap)

void charsmap_apply(const struct charsmap *map, struct str text, struct buffer *out);
