/* How a sentence-transformers folder says that its text is to be embedded. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

enum pooling { POOLING_MEAN, POOLING_CLS };

enum similarity { SIMILARITY_COSINE, SIMILARITY_DOT, SIMILARITY_EUCLIDEAN, SIMILARITY_MANHATTAN };

extern const char *const embed_similarity_names[]; /* then NULL */

struct embed_folder {
    enum pooling pooling;
    size_t max_tokens; /* may be more than the net can take */
    size_t dimensions; /* that are kept; may be more than the net has */
    enum similarity similarity;
    bool lower_case, normalizes;
    struct buffer query_prefix, document_prefix;
};

/* Refuses any module or switch that is not implemented. */
bool embed_folder_read(struct embed_folder *folder, const char *path, const json_t *modules,
                       struct error *err);
void embed_folder_cleanup(struct embed_folder *folder);
