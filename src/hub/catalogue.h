/* models/catalogue.json, which is compiled in. */
#pragma once

#include "base/json.h"

#include <stdint.h>

/* What the catalogue says of a model. Its JSON lasts as long as the process. */
struct catalogue_entry {
    const char *name, *description;
    const char *release_date;   /* or NULL */
    const char *trained_on;     /* a phrase; or NULL */
    const json_t *languages;    /* an array of codes such as "en"; NULL if it reads most */
    const json_t *settings;     /* the family's; or NULL */
    const json_t *temperatures; /* by "choice", "score" and "noul"; or NULL */

    const char *family, *repository, *revision, *licence;
    const char *sha256; /* of model.safetensors; NULL if the weights are shards, or it is unknown */
    uint64_t bytes;     /* of the weights; without a pin, roughly */
    uint64_t parameters;
    uint64_t expert_parameters; /* among those */
    const json_t *files;        /* those that it needs beside the weights */
    int proof;                  /* the last step that it passed, 0 to 3: see docs/models.md */
};

struct catalogue {
    struct catalogue_entry *entries;
    size_t count;
    json_t *root;
};

/* Parsed on first use, from any thread, and kept for as long as the process lasts. */
const struct catalogue *catalogue_get(struct error *err);

/* The built-in profiles, in the form of a config file's "profiles". */
const json_t *hub_builtin_profiles(struct error *err);

/* These give NULL if there is no such entry. */
const struct catalogue_entry *catalogue_by_name(const struct catalogue *catalogue,
                                                const char *name);
const struct catalogue_entry *catalogue_by_repository(const struct catalogue *catalogue,
                                                      const char *repository);

/* The entry whose weights the folder holds, whatever it is called. `cache_dir` remembers hashes. */
bool catalogue_recognise(const struct catalogue *catalogue, const char *folder,
                         const char *cache_dir, const struct catalogue_entry **out,
                         struct error *err);
