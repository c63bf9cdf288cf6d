/* The memory and disk that a model takes, and whether this machine has them. */
#pragma once

#include "base/buffer.h"
#include "family/model.h"
#include "hub/hub.h"

#include <stdint.h>

/* In bytes. */
struct footprint {
    uint64_t prepared;     /* weights that must fit in memory once, to be prepared */
    uint64_t streamed;     /* weights that are read where they lie, and so can be paged */
    uint64_t growth;       /* caches that fill as new texts come */
    uint64_t other;        /* the tokenizer, norms and biases */
    uint64_t short_pass;   /* working memory for SHORT_PASS_TOKENS */
    uint64_t longest_pass; /* and for the most that a pass holds */
    uint64_t download;     /* still to come */
    uint64_t on_gpu;       /* all of it taken at load */
    bool is_prepared;      /* an earlier start left `prepared` on disk, so it can be paged too */

    /* Of one model. Their memory counts in `streamed` if they all stay, and else in `other`. */
    struct expert_plan experts;
    uint64_t expert_budget;
};

enum { SHORT_PASS_TOKENS = 256 };

/* Reads a model's headers and tokenizer, but not its weights. The caller destroys the result,
 * which cannot be run. Here and below, `promised` is the memory that earlier models will take and
 * that the system still counts as available; this one's experts leave it to them. */
struct model *footprint_inspect(struct footprint *out, const char *path,
                                const struct model_options *options, uint64_t promised,
                                struct error *err);

/* A rough one from the catalogue alone. */
struct footprint footprint_guess(const struct catalogue_entry *entry,
                                 const struct model_options *options, uint64_t promised,
                                 bool is_here);

void footprint_add(struct footprint *total, const struct footprint *part);

/* Resident memory once it has answered short requests, and the most that load can make it. */
uint64_t footprint_usual(const struct footprint *f);
uint64_t footprint_most(const struct footprint *f);

/* The part that cannot be paged from disk. */
uint64_t footprint_fixed(const struct footprint *f);

enum footprint_level { FITS_GOOD, FITS_TIGHT, FITS_NEEDS_MEMORY, FITS_NEEDS_DISK };

extern const char *const footprint_level_names[];

/* What this process could still take, within its cgroup. */
struct headroom {
    uint64_t memory, disk;
};

struct headroom footprint_headroom(const char *models_dir);
enum footprint_level footprint_level(const struct footprint *f, struct headroom room);

/* Says what is wrong with a footprint's memory, if anything is. */
void footprint_describe_shortage(struct buffer *out, const struct footprint *f,
                                 enum precision precision, struct headroom room);

/* Before a model is loaded. Gives its experts a budget from the memory that is left, unless the
 * options have one. With `checks`, and for any model with experts, refuses one that would
 * run out of memory, and warns of one that will be paged from disk or may not fit under load. */
bool footprint_settle(struct model_options *options, const char *name, const char *path,
                      uint64_t promised, bool checks, struct error *err);
