#include "clean/xml_memory.h"

#include "base/mem.h"

#include <libxml/parser.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdlib.h>

/* The blocks of one run form a ring. Those that libxml2 keeps for good have no neighbours. */
struct xml_block {
    alignas(max_align_t) struct xml_block *previous;
    struct xml_block *next;
};

static _Thread_local struct xml_block ring;
static _Thread_local jmp_buf *escape;

static void *resize(void *old, size_t size)
{
    struct xml_block *block = old ? (struct xml_block *)old - 1 : NULL;
    struct error ignored;

    if (block ? !block->next : !escape) {
        block = realloc(block, sizeof *block + size);
        if (block)
            *block = (struct xml_block){0};
        return block ? block + 1 : NULL;
    }
    block = mem_resize(block, sizeof *block + size, 1, &ignored);
    if (!block)
        longjmp(*escape, 1);
    if (!old)
        *block = (struct xml_block){&ring, ring.next};
    block->previous->next = block->next->previous = block;
    return block + 1;
}

static void *allocate(size_t size)
{
    return resize(NULL, size);
}

static char *copy(const char *text)
{
    size_t size = strlen(text) + 1;
    char *room = allocate(size);

    return room ? memcpy(room, text, size) : NULL;
}

static void release(void *room)
{
    struct xml_block *block = room ? (struct xml_block *)room - 1 : NULL;

    if (!block || !block->next) {
        free(block);
        return;
    }
    block->previous->next = block->next;
    block->next->previous = block->previous;
    mem_free(block);
}

static void set_up(void)
{
    xmlMemSetup(release, allocate, resize, copy);
    xmlInitParser();
}

static bool try_work(void (*work)(void *context), void *context)
{
    jmp_buf place;

    if (setjmp(place)) {
        escape = NULL;
        return false;
    }
    escape = &place;
    work(context);
    escape = NULL;
    return true;
}

bool xml_memory_run(void (*work)(void *context), void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, set_up);
    xmlResetLastError(); /* also makes this thread's state, which outlives the run */
    ring.previous = ring.next = &ring;

    bool finished = try_work(work, context);

    xmlResetLastError();
    for (struct xml_block *block = ring.next, *next; block != &ring; block = next) {
        next = block->next;
        mem_free(block);
    }
    return finished;
}
