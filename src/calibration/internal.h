/* A calibration file as it was read. Only this folder looks inside. */
#pragma once

#include "base/arena.h"
#include "base/sha256.h"
#include "calibration/fit.h"

#include <stdatomic.h>

enum { MISMATCHES_LOGGED = 64 };

struct renamed {
    struct str before, now;
    const struct renamed *next;
};

/* One part of a file. The first owns the JSON and the arena, in which the others lie. */
struct calibration {
    json_t *json; /* the strings below borrow from it */
    struct arena arena;
    struct calibration *next;
    const json_t *model_list;
    const char *text_format;
    const char *name;
    struct digest id, fingerprint;
    struct identity models[MAX_VIEWS];
    size_t model_count;
    struct fit *fits;
    size_t fit_count;
    const char *rows_digest;
    uint64_t *marks; /* ascending */
    size_t mark_count;
    const struct renamed *renamed;
    _Atomic uint64_t *logged; /* [MISMATCHES_LOGGED]: all that changes while it is in use */
};

bool fit_file_read(struct fit *fit, const json_t *json, const struct calibration *part,
                   struct arena *arena, struct error *err);
