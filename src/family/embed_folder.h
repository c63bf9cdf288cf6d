/* How a sentence-transformers folder says that its text is to be embedded. */
#pragma once

#include "base/buffer.h"

enum pooling { POOLING_MEAN, POOLING_CLS };

struct embed_folder {
    enum pooling pooling;
    size_t max_tokens; /* may be more than the net can take */
    bool lower_case;
    struct buffer query_prefix, document_prefix;
};

/* Refuses any module that changes a cosine. */
bool embed_folder_read(struct embed_folder *folder, const char *path, struct error *err);
void embed_folder_cleanup(struct embed_folder *folder);
