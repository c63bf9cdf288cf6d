#include "base/log_output.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { HALF_BYTES = 512 << 10 };

/* Lines are added to one half while the thread writes the other. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_lines;
    size_t open_half, length;
    void (*report)(uint64_t dropped);
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
static char halves[2][HALF_BYTES];

static atomic_bool is_queued;
static atomic_size_t queued_bytes;
static _Atomic uint64_t dropped_lines;
static _Thread_local bool is_writer;

/* Not through stdio, whose lock a blocked write would hold against exit(). */
static bool write_all(struct str text)
{
    while (text.length > 0) {
        ssize_t written = write(STDERR_FILENO, text.data, text.length);

        if (written >= 0)
            text = (struct str){text.data + written, text.length - (size_t)written};
        else if (errno == EAGAIN) /* the parent made it non-blocking */
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static struct str take_lines(void)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.length == 0)
        pthread_cond_wait(&queue.has_lines, &queue.lock);

    struct str lines = {halves[queue.open_half], queue.length};
    queue.open_half ^= 1;
    queue.length = 0;
    pthread_mutex_unlock(&queue.lock);
    return lines;
}

/* A line to a write, so that other processes on the same pipe cannot split one. Gives whether the
 * last was written. */
static bool write_lines(struct str lines)
{
    bool was_written = true;

    while (lines.length > 0) {
        const char *newline = memchr(lines.data, '\n', lines.length);
        size_t length = newline ? (size_t)(newline + 1 - lines.data) : lines.length;

        was_written = write_all((struct str){lines.data, length});
        dropped_lines += !was_written;
        lines = (struct str){lines.data + length, lines.length - length};
    }
    return was_written;
}

static void *run_writer(void *unused)
{
    is_writer = true;
    for (uint64_t reported = 0;;) {
        struct str lines = take_lines();
        uint64_t unreported = write_lines(lines) ? dropped_lines - reported : 0;

        if (unreported > 0)
            queue.report(unreported);
        reported += unreported;
        queued_bytes -= lines.length;
    }
    return unused;
}

void log_output_write(struct str line)
{
    if (!is_queued || is_writer) {
        write_all(line);
        return;
    }
    pthread_mutex_lock(&queue.lock);
    if (line.length <= HALF_BYTES - queue.length) {
        memcpy(halves[queue.open_half] + queue.length, line.data, line.length);
        queue.length += line.length;
        queued_bytes += line.length;
    } else {
        dropped_lines++;
    }
    pthread_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.has_lines);
}

bool log_output_start_queue(void (*report)(uint64_t dropped), struct error *err)
{
    pthread_t thread;

    queue.report = report;

    int problem = pthread_create(&thread, NULL, run_writer, NULL);
    if (problem)
        return fail(err, ERR_IO, "cannot start a thread: %s", strerror(problem));
    pthread_detach(thread);
    is_queued = true;
    atexit(log_output_flush);
    return true;
}

void log_output_flush(void)
{
    for (double end = clock_seconds() + 1; queued_bytes > 0 && clock_seconds() < end;)
        poll(NULL, 0, 1);
}

size_t log_output_queued_bytes(void)
{
    return queued_bytes;
}

uint64_t log_output_dropped_lines(void)
{
    return dropped_lines;
}
