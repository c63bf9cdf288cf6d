/* From a model's name to its files on this machine. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

#include <stdint.h>

struct hub_options {
    const char *models_dir; /* NULL: the Hugging Face cache */
    bool offline;
    /* Optional: told of a download's progress; done == total ends it. */
    void (*progress)(const char *label, uint64_t done, uint64_t total);
};

/* What the catalogue says of a model. Its JSON lasts as long as the process. */
struct catalogue_entry {
    const char *name, *description;
    const char *release_date;   /* or NULL */
    const json_t *languages;    /* an array of codes such as "en"; NULL if it reads most */
    const json_t *settings;     /* the family's; or NULL */
    const json_t *temperatures; /* by "choice", "score" and "noul"; or NULL */

    const char *family, *repository, *revision, *licence;
    const char *sha256; /* of the weights */
    uint64_t bytes;     /* of the weights */
    uint64_t parameters;
    const json_t *files; /* those that it needs beside the weights */
    int proof;           /* the last step that it passed, 0 to 3: see docs/models.md */
};

struct located {
    const char *path;                    /* a folder or a .gguf file */
    const struct catalogue_entry *entry; /* NULL for a model that is not in the catalogue */
};

/* Finds a catalogue name, a hub id, a folder or a .gguf file, and pulls what is missing. */
bool hub_locate(const char *model, const struct hub_options *options, struct located *out,
                struct arena *arena, struct error *err);

/* As hub_locate(), but never uses the network. For a model that is not here, `path` is NULL. */
bool hub_find(const char *model, const struct hub_options *options, struct located *out,
              struct arena *arena, struct error *err);

/* As hub_locate(), but asks the hub even if the model is here: follows a branch that has moved,
 * checks every file's hash and replaces what is damaged. */
bool hub_refresh(const char *model, const struct hub_options *options, struct located *out,
                 struct arena *arena, struct error *err);

/* The folder for prepared weights. It may not exist yet. */
const char *hub_prepared_dir(const struct hub_options *options, struct arena *arena,
                             struct error *err);

/* The built-in profiles, in the form of a config file's "profiles". */
const json_t *hub_builtin_profiles(struct error *err);
