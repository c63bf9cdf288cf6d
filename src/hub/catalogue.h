/* models/catalogue.json, which is compiled in. */
#pragma once

#include "hub/hub.h"

struct catalogue {
    struct catalogue_entry *entries;
    size_t count;
    json_t *root;
};

/* Parsed on first use, from any thread, and kept for as long as the process lasts. */
const struct catalogue *catalogue_get(struct error *err);

/* These give NULL if there is no such entry. */
const struct catalogue_entry *catalogue_by_name(const struct catalogue *catalogue,
                                                const char *name);
const struct catalogue_entry *catalogue_by_repository(const struct catalogue *catalogue,
                                                      const char *repository);

/* The entry whose weights the folder holds, whatever it is called. `cache_dir` remembers hashes. */
bool catalogue_recognise(const struct catalogue *catalogue, const char *folder,
                         const char *cache_dir, const struct catalogue_entry **out,
                         struct error *err);
