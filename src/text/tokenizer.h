/* Text to token ids. A tokenizer is immutable and safe from any thread. */
#pragma once

#include "base/str.h"
#include "text/tokens.h"

/* From a folder's tokenizer.json, and its tokenizer_config.json if it has one. */
struct tokenizer *tokenizer_load(const char *folder, struct error *err);

/* The same, as if that file's "tokenizer_class" were `class_name`, unless it is NULL. */
struct tokenizer *tokenizer_load_as(const char *folder, const char *class_name, struct error *err);

/* From the text of such a file; `name` opens each error. */
struct tokenizer *tokenizer_parse(struct str json, const char *name, struct error *err);

/* From a GGUF's tokenizer.ggml.* keys. */
struct gguf;
struct tokenizer *tokenizer_from_gguf(const struct gguf *gguf, struct error *err);

void tokenizer_destroy(struct tokenizer *tokenizer);
DEFINE_CLEANUP(tokenizer)

/* Appends the ids of a user's text, which is valid UTF-8, and adds no start or end token. The
 * spelling of a control token stays text. It may stop early once `out` holds more than `limit`
 * ids (SIZE_MAX: never); the ids so far are then a prefix of the whole text's. */
bool tokenizer_encode(const struct tokenizer *tokenizer, struct str text, size_t limit,
                      struct tokens *out, struct error *err);

/* The same for text that carries on from other text, and so gains no opening space. */
bool tokenizer_encode_continued(const struct tokenizer *tokenizer, struct str text, size_t limit,
                                struct tokens *out, struct error *err);

/* The same for text of our own, such as a chat format, in which control tokens count. */
bool tokenizer_encode_markup(const struct tokenizer *tokenizer, struct str text, struct tokens *out,
                             struct error *err);

/* Appends a text that encodes to these ids, or nearly, for a vocabulary of bytes or of
 * SentencePiece's pieces. A character that the ids hold only part of is left out. */
struct buffer;
bool tokenizer_decode(const struct tokenizer *tokenizer, const int32_t *ids, size_t count,
                      struct buffer *out, struct error *err);

/* Every id is below this. */
size_t tokenizer_size(const struct tokenizer *tokenizer);

/* The id of a piece or an added token, or -1. */
int32_t tokenizer_find(const struct tokenizer *tokenizer, struct str piece);

/* The spelling of a token; empty if there is none with that id. */
struct str tokenizer_spelling(const struct tokenizer *tokenizer, size_t id);

/* The id that stands for text outside the vocabulary, or -1 if there is no such text. */
int32_t tokenizer_unknown(const struct tokenizer *tokenizer);

/* False if the token begins in the middle of a character, where a text must not be cut. */
bool tokenizer_starts_character(const struct tokenizer *tokenizer, int32_t id);
