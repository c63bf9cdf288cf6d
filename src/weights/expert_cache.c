#include "weights/expert_cache.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/numbers.h"
#include "base/size_text.h"
#include "weights/direct_read.h"
#include "weights/mapped_file.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

/* A solid-state disk needs several reads under way, and each reader also waits for a busy CPU. */
enum { READERS = 8, READER_STACK_BYTES = 1 << 20 };

enum { LEAST_BUFFERS = 2 };

enum expert_state { EXPERT_ABSENT, EXPERT_READING, EXPERT_READY };

struct expert {
    struct expert_piece pieces[EXPERT_PIECES];
    size_t size, room; /* in the file, and in memory */
    uint8_t *bytes;    /* its own place if it is kept; else a buffer, or NULL */
    bool kept, skipped;
    enum expert_state state;
};

struct expert_cache {
    const char *path;
    struct expert *experts;
    size_t count, capacity, experts_a_layer;
    size_t size, room, largest_room;

    struct direct_files files;
    uint8_t *pages; /* NULL if the experts are used where they are mapped */
    size_t pages_size;
    pthread_t readers[READERS];
    size_t reader_count;

    pthread_mutex_t lock; /* guards all below, and the experts once it is open */
    pthread_cond_t can_read, has_read;
    size_t next, reading; /* the first that this pass has not begun to read, and those under way */
    uint8_t **free_buffers;
    size_t free_count;
    bool closing;
    struct error problem;
    struct expert_reads reads;
    double reading_since;
};

struct expert_cache *expert_cache_create(const char *path, size_t experts_a_layer,
                                         struct error *err)
{
    struct expert_cache *c = mem_alloc(1, sizeof *c, err);

    if (!c)
        return NULL;
    c->path = path;
    c->experts_a_layer = experts_a_layer;
    pthread_mutex_init(&c->lock, NULL);
    pthread_cond_init(&c->can_read, NULL);
    pthread_cond_init(&c->has_read, NULL);
    return c;
}

void expert_cache_destroy(struct expert_cache *c)
{
    if (!c)
        return;
    pthread_mutex_lock(&c->lock);
    c->closing = true;
    pthread_cond_broadcast(&c->can_read);
    pthread_mutex_unlock(&c->lock);
    for (size_t i = 0; i < c->reader_count; i++)
        pthread_join(c->readers[i], NULL);
    pthread_cond_destroy(&c->has_read);
    pthread_cond_destroy(&c->can_read);
    pthread_mutex_destroy(&c->lock);
    direct_files_cleanup(&c->files);
    host_pages_free(c->pages, c->pages_size);
    mem_free(c->free_buffers);
    mem_free(c->experts);
    mem_free(c);
}

static struct file_range range_of(const struct expert_piece *piece)
{
    const struct tensor *t = piece->tensor;
    size_t start = (size_t)((const char *)t->data - (const char *)t->file->data);

    return (struct file_range){t->file, start + piece->offset, piece->size};
}

bool expert_cache_add(struct expert_cache *c, const struct expert_piece pieces[EXPERT_PIECES],
                      struct error *err)
{
    struct expert e = {0};

    if (!mem_reserve(&c->experts, &c->capacity, c->count + 1, sizeof e, err))
        return false;
    for (size_t i = 0; i < EXPERT_PIECES && pieces[i].tensor; i++) {
        e.pieces[i] = pieces[i];
        e.size += pieces[i].size;
        e.room += direct_read_room(range_of(&pieces[i]));
    }
    c->experts[c->count++] = e;
    c->size += e.size;
    c->room += e.room;
    c->largest_room = max_size(c->largest_room, e.room);
    return true;
}

size_t expert_cache_count(const struct expert_cache *c)
{
    return c->count;
}

/* Enough for a layer, so that the disk is busy while attention is computed. */
static size_t buffer_count(const struct expert_cache *c, uint64_t budget)
{
    return max_size(LEAST_BUFFERS, min_size(c->experts_a_layer, budget / c->largest_room));
}

/* The kept ones are spread evenly, so that neither the disk nor the CPU has a long wait. They are
 * marked in `experts`, unless that is NULL. */
static struct expert_plan choose_kept(const struct expert_cache *c, uint64_t budget,
                                      struct expert *experts)
{
    struct expert_plan plan = {.total = c->size,
                               .least_budget = min_size(LEAST_BUFFERS * c->largest_room, c->size)};

    if (budget == 0 || max_size(budget, plan.least_budget) >= c->size)
        return plan;

    size_t buffers = buffer_count(c, budget) * c->largest_room, passed = 0, kept = 0;
    size_t spare = max_size(budget, buffers) - buffers;

    for (size_t i = 0; i < c->count; i++) {
        const struct expert *e = &c->experts[i];

        passed += e->room;

        bool keeps = (double)(kept + e->room) <= (double)passed / (double)c->room * (double)spare;

        kept += keeps ? e->room : 0;
        plan.streamed += keeps ? 0 : e->size;
        if (experts)
            experts[i].kept = keeps;
    }
    plan.memory = buffers + kept;
    return plan;
}

struct expert_plan expert_cache_plan(const struct expert_cache *c, uint64_t budget)
{
    return choose_kept(c, budget, NULL);
}

static bool has_failed(const struct expert_cache *c)
{
    return c->problem.kind != ERR_NONE;
}

/* The lock is held. */
static void drop(struct expert_cache *c, struct expert *e)
{
    if (e->kept || e->state != EXPERT_READY)
        return;
    c->free_buffers[c->free_count++] = TAKE(e->bytes);
    e->state = EXPERT_ABSENT;
    pthread_cond_signal(&c->can_read);
}

/* Buffers are handed out in the pass's order, so the expert that it waits for always gets one.
 * Those of a layer that is not yet routed are read on the chance that they will be chosen. */
static struct expert *claim_next(struct expert_cache *c)
{
    while (c->next < c->count &&
           (c->experts[c->next].skipped || c->experts[c->next].state == EXPERT_READY))
        c->next++;
    if (c->next == c->count || has_failed(c) || (!c->experts[c->next].kept && c->free_count == 0))
        return NULL;

    struct expert *e = &c->experts[c->next++];

    if (!e->kept)
        e->bytes = c->free_buffers[--c->free_count];
    e->state = EXPERT_READING;
    if (c->reading++ == 0)
        c->reading_since = clock_seconds();
    return e;
}

static bool read_expert(const struct expert_cache *c, const struct expert *e, struct error *err)
{
    uint8_t *out = e->bytes;

    for (const struct expert_piece *p = e->pieces; p < e->pieces + EXPERT_PIECES && p->tensor;
         p++) {
        int problem = direct_read(&c->files, range_of(p), out);

        if (problem == ENODATA)
            return fail(err, ERR_MODEL, "%s " MAPPED_FILE_DAMAGED, c->path);
        if (problem)
            return fail(err, ERR_MODEL,
                        "%s: cannot read the tensor %.120s: %s; check the disk, and reload the "
                        "model (SIGHUP)",
                        c->path, p->tensor->name, strerror(problem));
        out += direct_read_room(range_of(p));
    }
    return true;
}

static void *reader_main(void *cache)
{
    struct expert_cache *c = cache;
    struct error problem;

    pthread_mutex_lock(&c->lock);
    while (!c->closing) {
        struct expert *e = claim_next(c);

        if (!e) {
            pthread_cond_wait(&c->can_read, &c->lock);
            continue;
        }
        pthread_mutex_unlock(&c->lock);

        bool ok = read_expert(c, e, &problem);

        pthread_mutex_lock(&c->lock);
        if (!ok && !has_failed(c))
            c->problem = problem;
        c->reads.bytes += e->size;
        if (--c->reading == 0)
            c->reads.disk_seconds += clock_seconds() - c->reading_since;
        e->state = EXPERT_READY;
        if (e->skipped)
            drop(c, e);
        pthread_cond_broadcast(&c->has_read);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

/* With all signals blocked, which leaves those to the program's own threads. */
static bool start_readers(struct expert_cache *c, struct error *err)
{
    pthread_attr_t attributes;
    sigset_t all, before;
    int problem = pthread_attr_init(&attributes);

    if (!problem) {
        pthread_attr_setstacksize(&attributes, READER_STACK_BYTES);
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        while (c->reader_count < READERS && !problem) {
            problem = pthread_create(&c->readers[c->reader_count], &attributes, reader_main, c);
            c->reader_count += !problem;
        }
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        pthread_attr_destroy(&attributes);
    }
    return !problem || fail(err, ERR_MEMORY, "cannot start a thread: %s", strerror(problem));
}

bool expert_cache_open(struct expert_cache *c, uint64_t budget, struct error *err)
{
    struct expert_plan plan = choose_kept(c, budget, c->experts);

    if (budget > 0 && budget < plan.least_budget)
        return fail(err, ERR_INPUT, "%s: its experts need --expert-cache-mb %zu or more", c->path,
                    divide_up(plan.least_budget, MEGABYTE));
    if (plan.streamed == 0)
        return true;
    c->pages_size = plan.memory;
    if (!(c->free_buffers = mem_alloc(buffer_count(c, budget), sizeof *c->free_buffers, err)) ||
        !(c->pages = host_pages_alloc(c->pages_size, err)))
        return false;
    host_pages_keep_private(c->pages, c->pages_size);
    /* So that the memory plan of the next model sees them as taken. */
    memset(c->pages, 0, c->pages_size);

    uint8_t *place = c->pages;

    for (; c->free_count < buffer_count(c, budget); place += c->largest_room)
        c->free_buffers[c->free_count++] = place;
    for (struct expert *e = c->experts; e < c->experts + c->count; e++) {
        e->bytes = e->kept ? place : NULL;
        place += e->kept ? e->room : 0;
        for (size_t i = 0; i < EXPERT_PIECES && e->pieces[i].tensor; i++)
            if (!direct_files_add(&c->files, e->pieces[i].tensor->file, err))
                return false;
    }
    c->next = c->count;
    return start_readers(c, err);
}

void expert_cache_begin_pass(struct expert_cache *c)
{
    pthread_mutex_lock(&c->lock);
    while (c->reading > 0) /* of experts that the last pass then skipped */
        pthread_cond_wait(&c->has_read, &c->lock);
    for (size_t i = 0; i < c->count; i++)
        c->experts[i].skipped = false;
    c->next = 0;
    pthread_cond_broadcast(&c->can_read);
    pthread_mutex_unlock(&c->lock);
}

void expert_cache_skip(struct expert_cache *c, size_t expert)
{
    pthread_mutex_lock(&c->lock);
    c->experts[expert].skipped = true;
    drop(c, &c->experts[expert]);
    pthread_cond_signal(&c->can_read); /* the next may be a kept one, which needs no buffer */
    pthread_mutex_unlock(&c->lock);
}

static bool wait_for(struct expert_cache *c, const struct expert *e)
{
    double start = clock_seconds();

    pthread_mutex_lock(&c->lock);
    while (e->state != EXPERT_READY && !has_failed(c))
        pthread_cond_wait(&c->has_read, &c->lock);
    c->reads.waited_seconds += clock_seconds() - start;

    bool ok = !has_failed(c);

    pthread_mutex_unlock(&c->lock);
    return ok;
}

bool expert_cache_take(struct expert_cache *c, size_t expert, const uint8_t *pieces[EXPERT_PIECES])
{
    const struct expert *e = &c->experts[expert];

    if (c->pages && !wait_for(c, e))
        return false;
    for (size_t i = 0, before = 0; i < EXPERT_PIECES && e->pieces[i].tensor; i++) {
        struct file_range range = range_of(&e->pieces[i]);

        pieces[i] = c->pages ? e->bytes + before + direct_read_lead(range)
                             : (const uint8_t *)range.file->data + range.offset;
        before += direct_read_room(range);
    }
    return true;
}

void expert_cache_give_back(struct expert_cache *c, size_t expert)
{
    pthread_mutex_lock(&c->lock);
    drop(c, &c->experts[expert]);
    pthread_mutex_unlock(&c->lock);
}

bool expert_cache_check(struct expert_cache *c, struct error *err)
{
    pthread_mutex_lock(&c->lock);

    bool ok = !has_failed(c);

    if (!ok)
        *err = c->problem;
    pthread_mutex_unlock(&c->lock);
    return ok;
}

struct expert_reads expert_cache_reads(struct expert_cache *c)
{
    pthread_mutex_lock(&c->lock);
    while (c->reading > 0)
        pthread_cond_wait(&c->has_read, &c->lock);

    struct expert_reads reads = c->reads;

    pthread_mutex_unlock(&c->lock);
    return reads;
}
