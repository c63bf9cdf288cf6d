/* A list of files, on the hub or on this machine, and which of them a model needs. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

struct listed {
    const char *path; /* relative */
    uint64_t size;
    const char *hash; /* the hub's: SHA-256 for a large file, else Git's SHA-1; NULL locally */
};

/* Starts as {0} and lives in an arena. */
struct listing {
    struct listed *files;
    size_t count, capacity;
};

bool listing_add(struct listing *listing, struct listed file, struct arena *arena,
                 struct error *err);

/* NULL if it is not listed. */
const struct listed *listing_find(const struct listing *listing, const char *path);

/* Adds the files, and links to files, up to `depth` folders below `folder`, sorted by path. Hidden
 * ones are left out, and a folder that is missing or unreadable holds none. */
bool listing_of_folder(struct listing *listing, const char *folder, int depth, struct arena *arena,
                       struct error *err);

/* Adds the names in a folder, of any kind, sorted; hidden ones are left out. */
bool listing_of_names(struct listing *listing, const char *folder, struct arena *arena,
                      struct error *err);

bool listing_has_safetensors(const struct listing *listing);

/* Whether the file is a GGUF model, or the first part of one. */
bool listing_is_gguf_model(const char *path);

/* Whether the file is part of the GGUF model of that name, or whose name ends with that word. */
bool listing_has_quantisation(const char *path, const char *word);

/* The last word of a GGUF file's name, such as Q4_K_M. */
struct str listing_quantisation_of(const char *path);

/* The GGUF model of that quantisation or file name; with NULL, the only one. If there is not
 * exactly one, the error says what there is to choose from. */
const struct listed *listing_pick_gguf(const struct listing *listing, const char *quantisation,
                                       struct error *err);
