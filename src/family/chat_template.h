/* What a chat model's own Jinja template writes around one message of a user. */
#pragma once

#include "base/buffer.h"
#include "family/family.h"

struct chat_template {
    bool exists;
    struct buffer text;
    struct str before, after; /* within `text`; `after` runs to where the reply begins */
    json_t *variables;        /* that it was run with */
    struct str bos_token;     /* within those; empty if there is none */
    bool adds_bos;            /* a GGUF can leave that token to its tokenizer */
};

/* Thinking is asked to be off. A template that cannot be run is refused, with the reason. */
bool chat_template_run(struct chat_template *out, const struct model_files *files,
                       const struct tokenizer *tokenizer, struct error *err);
void chat_template_cleanup(struct chat_template *template);
