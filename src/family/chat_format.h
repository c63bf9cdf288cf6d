/* The markup of one turn. It is what the model's template writes, under the name of the row of
 * models/chat-formats.json that has the same, or else under the name "template". */
#pragma once

#include "base/buffer.h"
#include "family/family.h"

struct chat_format {
    json_t *row; /* holds the strings */
    const char *name;
    bool bos;          /* the model's own start token comes first */
    struct str before; /* up to the user's message */
    struct str after;  /* from the end of that message to where the reply begins */
};

/* The "chat_format" setting, a row's name or a row of the user's own, overrides the template. */
bool chat_format_load(struct chat_format *format, const struct model_files *files,
                      const struct tokenizer *tokenizer, const char *architecture,
                      struct error *err);
void chat_format_cleanup(struct chat_format *format);

/* Copies a user's text, with a space put into each of the format's tags: "[ /INST]". Some
 * vocabularies have no control tokens for theirs, so the text could otherwise forge a turn. */
void chat_format_quote(struct buffer *out, const struct chat_format *format, struct str text);
