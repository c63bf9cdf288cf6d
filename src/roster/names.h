/* The names that users give to models: on the command line, in the config file and in requests. */
#pragma once

#include "roster/config.h"

/* "[NAME=]FIRST[+SECOND]", in parts. */
struct name_parts {
    const char *name, *first, *second;
};

bool names_parse(struct name_parts *out, const char *given, struct arena *arena, struct error *err);

/* The options' models, else all that the file has, with its default first. */
const char *const *names_to_serve(size_t *count, const struct roster_options *options,
                                  const struct config *config, struct arena *arena,
                                  struct error *err);

/* A path is served by its last part, so that no reply shows where files lie. */
const char *names_for_source(const char *source, struct arena *arena, struct error *err);

/* Such as "", "jev-latest" or "typesafe-ai/jev". */
bool names_means_default(struct str name);
