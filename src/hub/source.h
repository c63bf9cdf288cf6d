/* What a model's name refers to: a path, or a repository on the hub. */
#pragma once

#include "hub/catalogue.h"
#include "hub/places.h"

struct hub_source {
    const char *name; /* as the user gave it */
    const char *models_dir;
    const char *path;         /* a folder or file of the user's; if set, the next four are NULL */
    const char *repository;   /* OWNER/NAME */
    const char *folder;       /* the repository's, in models_dir; it may not exist */
    const char *revision;     /* a commit, branch or tag; NULL for the default */
    const char *quantisation; /* or the name of a .gguf file; or NULL */
    const struct catalogue_entry *entry; /* if the name alone shows it */
};

/* Tries a catalogue name, a path, a name in the models' folder, then
 * OWNER/NAME[:QUANTISATION][@REVISION]. */
bool hub_source_of(const char *name, const struct hub_options *options, struct hub_source *out,
                   struct arena *arena, struct error *err);

/* If a model's folder or file lies in a Hugging Face cache, gives it as OWNER/NAME@COMMIT there.
 * For any other, `repository` is NULL. */
bool hub_source_of_snapshot(const char *path, struct hub_source *out, struct arena *arena,
                            struct error *err);

/* Whether the text is `length` lower-case hex digits. */
bool hub_is_hex(const char *text, size_t length);

enum { COMMIT_LENGTH = 40 };

/* Whether a path from the hub is relative and stays below where it starts. */
bool hub_is_safe_path(const char *path);
