/* The bytes of a model's experts, within a budget of memory.
 *
 * A pass asks for experts in the order in which they were added. Threads read ahead of it into a
 * few buffers, so each is read at most once a pass. What the budget leaves keeps a fixed share of
 * the experts: under such a scan, LRU would always drop the one that is needed soonest.
 *
 *     expert_cache_begin_pass(cache);
 *     for each layer:
 *         expert_cache_skip(cache, i);          for each expert that no token chose
 *         expert_cache_take(cache, i, pieces);  for each of the others, in order
 *         expert_cache_give_back(cache, i);
 */
#pragma once

#include "base/mem.h"
#include "weights/tensor.h"

#include <stdint.h>

enum { EXPERT_PIECES = 4 };

/* A run of a tensor's bytes. An unused one has no tensor. */
struct expert_piece {
    const struct tensor *tensor;
    size_t offset, size;
};

/* `path` opens each error message, and must outlive the result. */
struct expert_cache *expert_cache_create(const char *path, size_t experts_a_layer,
                                         struct error *err);
void expert_cache_destroy(struct expert_cache *cache);

/* Experts are numbered from 0 as they are added. */
bool expert_cache_add(struct expert_cache *cache, const struct expert_piece pieces[EXPERT_PIECES],
                      struct error *err);
size_t expert_cache_count(const struct expert_cache *cache);

/* In bytes. */
struct expert_plan {
    uint64_t total;
    uint64_t streamed; /* read in each pass that needs all; if 0, all are used in the mapped file */
    uint64_t memory;   /* that the cache allocates */
    uint64_t least_budget;
};

/* For a budget below the least, it is the plan for that. 0 is no bound. */
struct expert_plan expert_cache_plan(const struct expert_cache *cache, uint64_t budget);

/* Once all are added. Refuses a budget below the least. */
bool expert_cache_open(struct expert_cache *cache, uint64_t budget, struct error *err);

void expert_cache_begin_pass(struct expert_cache *cache);
void expert_cache_skip(struct expert_cache *cache, size_t expert);

/* Waits for it. False, from then on, once any read has failed. */
bool expert_cache_take(struct expert_cache *cache, size_t expert,
                       const uint8_t *pieces[EXPERT_PIECES]);
void expert_cache_give_back(struct expert_cache *cache, size_t expert);

/* Fails once any read has. The last pass's results are then worthless. Safe from any thread. */
bool expert_cache_check(struct expert_cache *cache, struct error *err);

/* Since it was opened. For use between passes. */
struct expert_reads {
    uint64_t bytes;
    double disk_seconds;   /* with a read under way */
    double waited_seconds; /* by passes */
};

struct expert_reads expert_cache_reads(struct expert_cache *cache);
