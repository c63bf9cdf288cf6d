/* From a model's name to its files on this machine. */
#pragma once

#include "hub/catalogue.h"
#include "hub/places.h"

struct located {
    const char *path;                    /* a folder or a .gguf file */
    const struct catalogue_entry *entry; /* NULL for a model that is not in the catalogue */
};

/* Finds a catalogue name, a hub id, a folder or a .gguf file, and pulls what is missing. A download
 * whose files do not have their hashes is refused. */
bool hub_locate(const char *model, const struct hub_options *options, struct located *out,
                struct arena *arena, struct error *err);

/* As hub_locate(), but never uses the network. For a model that is not here, `path` is NULL. */
bool hub_find(const char *model, const struct hub_options *options, struct located *out,
              struct arena *arena, struct error *err);

/* As hub_find(), but checks no hash: for listing or removing a model, never for loading it. */
bool hub_find_unchecked(const char *model, const struct hub_options *options, struct located *out,
                        struct arena *arena, struct error *err);

/* As hub_locate(), but asks the hub even if the model is here: follows a branch that has moved,
 * checks every file's hash and replaces what is damaged. */
bool hub_refresh(const char *model, const struct hub_options *options, struct located *out,
                 struct arena *arena, struct error *err);
