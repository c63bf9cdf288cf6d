/* FOLDER.tuning, where a run keeps what it can resume from and builds the new folder. Only its
 * owner can enter it, and only one run at a time. */
#pragma once

#include "base/file.h"

#include <stdint.h>

/* Its files. */
#define WORKSPACE_STATE "state"
#define WORKSPACE_LABELS "labels"

/* Starts as {0}. */
struct workspace {
    const char *input; /* the rows' file, which bounds who may read the result */
    char *target, *path;
    char *staged; /* the new folder, within `path` */
    int lock;
    bool locked;
};

/* Fails now if the target could not be replaced, or holds anything but a tuned model. */
bool workspace_open(struct workspace *w, const char *target, const char *input, struct error *err);

/* Removes it, unless there is something to resume from. */
void workspace_cleanup(struct workspace *w);

bool workspace_check_room(const struct workspace *w, uint64_t bytes, struct error *err);

/* `folder` is its `path` or its `staged`. */
bool workspace_draft(struct draft *draft, const struct workspace *w, const char *folder,
                     const char *name, struct error *err);
bool workspace_write(const struct workspace *w, const char *folder, const char *name,
                     struct str content, struct error *err);
void workspace_remove(const char *folder, const char *name);

/* Puts the staged folder in the target's place, in one step. */
bool workspace_publish(struct workspace *w, struct error *err);

/* What a tuned folder can have of its base's tokenizer, then NULL. */
extern const char *const workspace_tokenizer_files[];
