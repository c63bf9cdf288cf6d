/* decide_evidence(), remembered between runs, so that a second fit on the same rows does not run
 * the models again. Features tell much of a text, so only the user can read what is kept. */
#pragma once

#include "base/buffer.h"
#include "base/sha256.h"
#include "decide/decide.h"

/* In place of a file, for rows that must leave nothing on the disk. Starts as {0}. */
struct evidence_memory {
    struct digest name;
    struct buffer records;
};

/* At most one is set. With neither, nothing outlives the run. */
struct evidence_place {
    const char *folder;
    struct evidence_memory *memory;
};

/* What is kept under one name. */
struct kept_evidence *kept_evidence_open(struct evidence_place place, const struct digest *name,
                                         struct error *err);
void kept_evidence_destroy(struct kept_evidence *kept);
DEFINE_CLEANUP(kept_evidence)

/* The evidence borrows from `kept` and from the request. Any thread may call it. */
bool kept_evidence_ask(struct kept_evidence *kept, const struct decider *decider,
                       const struct request *request, const size_t readouts[MAX_VIEWS],
                       double deadline, struct evidence *evidence, struct error *err);

/* A folder that cannot be written gives a warning. */
void kept_evidence_save(struct kept_evidence *kept);
