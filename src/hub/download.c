/* A partial file has its full length from the start, and after that a ledger of how much of each
 * range has arrived. The ledger is written after the bytes that it counts, so a process that is
 * killed loses nothing. After a power cut it may be wrong, and then the hash is too. */
#include "hub/download.h"

#include "base/file.h"
#include "base/numbers.h"
#include "hub/verify.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { MOST_RANGES = 4, LEAST_RANGE_BYTES = 1 << 20 };

struct ledger {
    uint64_t ranges;
    uint64_t arrived[MOST_RANGES];
};

struct partial {
    const struct download *job;
    char *path;
    int fd;
    struct ledger ledger;
    int write_error;     /* an errno */
    bool ranges_ignored; /* the server sent the whole file in place of a range */
};

struct range {
    struct partial *partial;
    CURL *request;
    uint64_t start, length, *arrived;
    bool asked_for_part;
};

static void partial_cleanup(struct partial *p)
{
    if (p->fd >= 0)
        close(p->fd);
    mem_free(p->path);
}

static struct range range_of(struct partial *p, size_t index)
{
    uint64_t size = p->job->file->size, step = size / p->ledger.ranges;

    return (struct range){
        .partial = p,
        .start = index * step,
        .length = index + 1 < p->ledger.ranges ? step : size - index * step,
        .arrived = &p->ledger.arrived[index],
    };
}

static uint64_t bytes_arrived(const struct partial *p)
{
    uint64_t total = 0;

    for (size_t i = 0; i < p->ledger.ranges; i++)
        total += p->ledger.arrived[i];
    return total;
}

static bool write_at(struct partial *p, const void *bytes, size_t size, uint64_t place)
{
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(p->fd, (const char *)bytes + done, size - done, (off_t)(place + done));

        if (written < 0) {
            p->write_error = errno;
            return false;
        }
        done += (size_t)written;
    }
    return true;
}

static bool write_ledger(struct partial *p)
{
    return write_at(p, &p->ledger, sizeof p->ledger, p->job->file->size);
}

static bool read_ledger(struct partial *p)
{
    if (pread(p->fd, &p->ledger, sizeof p->ledger, (off_t)p->job->file->size) != sizeof p->ledger ||
        p->ledger.ranges < 1 || p->ledger.ranges > MOST_RANGES)
        return false;
    for (size_t i = 0; i < p->ledger.ranges; i++)
        if (p->ledger.arrived[i] > range_of(p, i).length)
            return false;
    return true;
}

static void start_afresh(struct partial *p)
{
    size_t ranges = p->ranges_ignored ? 1 : p->job->file->size / LEAST_RANGE_BYTES;

    p->ledger = (struct ledger){.ranges = min_size(max_size(ranges, 1), MOST_RANGES)};
}

static size_t take_bytes(char *bytes, size_t one, size_t size, void *context)
{
    struct range *range = context;
    long status = 0;

    curl_easy_getinfo(range->request, CURLINFO_RESPONSE_CODE, &status);
    if (range->asked_for_part && status != 206) {
        range->partial->ranges_ignored = true;
        return 0;
    }

    size_t wanted = min_size(one * size, range->length - *range->arrived);
    if (!write_at(range->partial, bytes, wanted, range->start + *range->arrived))
        return 0;
    *range->arrived += wanted;
    return write_ledger(range->partial) ? wanted : 0;
}

static bool range_begin(struct range *range, struct client *client, CURLM *multi, struct error *err)
{
    const struct download *job = range->partial->job;
    char bounds[48];

    range->request = client_request(client, job->url, err);
    if (!range->request)
        return false;
    range->asked_for_part = range->length - *range->arrived < job->file->size;
    snprintf(bounds, sizeof bounds, "%" PRIu64 "-%" PRIu64, range->start + *range->arrived,
             range->start + range->length - 1);
    curl_easy_setopt(range->request, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(range->request, CURLOPT_WRITEDATA, range);
    curl_easy_setopt(range->request, CURLOPT_BUFFERSIZE, 1L << 18);
    if (curl_easy_setopt(range->request, CURLOPT_RANGE, range->asked_for_part ? bounds : NULL) ||
        curl_multi_add_handle(multi, range->request))
        return fail(err, ERR_MEMORY, "libcurl could not start a request");
    return true;
}

/* Runs the requests to their ends, and gives the worst outcome. */
static enum client_outcome run_requests(struct partial *p, struct client *client, CURLM *multi,
                                        struct error *err)
{
    const struct download *job = p->job;
    enum client_outcome worst = CLIENT_DONE;
    int running = 1, left;

    while (running > 0 && worst != CLIENT_FAILED) {
        if (curl_multi_poll(multi, NULL, 0, 200, NULL) || curl_multi_perform(multi, &running)) {
            error_set(err, ERR_IO, "libcurl failed");
            return CLIENT_FAILED;
        }
        for (const CURLMsg *end;
             worst != CLIENT_FAILED && (end = curl_multi_info_read(multi, &left));) {
            enum client_outcome outcome =
                client_outcome(client, end->easy_handle, end->data.result, err);

            worst = outcome > worst ? outcome : worst;
        }
        if (job->progress && bytes_arrived(p) < job->file->size)
            job->progress(job->label, bytes_arrived(p), job->file->size);
    }
    return worst;
}

/* One try at all that is missing. */
static enum client_outcome fetch_once(struct partial *p, struct client *client, struct error *err)
{
    struct range ranges[MOST_RANGES] = {0};
    CURLM *multi = curl_multi_init();
    bool ready = multi || fail(err, ERR_MEMORY, "out of memory");

    /* A connection each: streams that share one are no faster than one stream. */
    curl_multi_setopt(multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    for (size_t i = 0; ready && i < p->ledger.ranges; i++) {
        ranges[i] = range_of(p, i);
        ready =
            *ranges[i].arrived == ranges[i].length || range_begin(&ranges[i], client, multi, err);
    }

    enum client_outcome outcome = ready ? run_requests(p, client, multi, err) : CLIENT_FAILED;
    for (size_t i = 0; i < MOST_RANGES; i++) {
        curl_multi_remove_handle(multi, ranges[i].request);
        curl_easy_cleanup(ranges[i].request);
    }
    curl_multi_cleanup(multi);
    return outcome;
}

static bool fetch_missing(struct partial *p, struct client *client, struct error *err)
{
    uint64_t furthest = bytes_arrived(p);
    int failures = 0;

    while (bytes_arrived(p) < p->job->file->size) {
        bool knew = p->ranges_ignored;

        if (knew)
            start_afresh(p);

        enum client_outcome outcome = fetch_once(p, client, err);
        if (p->write_error)
            return fail(err, ERR_IO, "cannot write %s: %s", p->path, strerror(p->write_error));
        if (bytes_arrived(p) == p->job->file->size || p->ranges_ignored != knew)
            continue;
        if (outcome == CLIENT_DONE)
            return fail(err, ERR_IO, "the server sent less than the size that the hub lists");
        if (bytes_arrived(p) > furthest) {
            furthest = bytes_arrived(p);
            failures = 0;
        }
        if (outcome == CLIENT_FAILED || !client_back_off(client, ++failures, err))
            return false;
    }
    return true;
}

static bool complete(struct partial *p, struct client *client, bool *intact, struct error *err)
{
    if (!fetch_missing(p, client, err))
        return false;
    if (ftruncate(p->fd, (off_t)p->job->file->size) != 0 || fsync(p->fd) != 0)
        return fail(err, ERR_IO, "cannot write %s: %s", p->path, strerror(errno));
    return verify_file(p->path, p->job->file->hash, NULL, intact, err);
}

static bool fetch_and_check(struct partial *p, struct client *client, struct error *err)
{
    const struct download *job = p->job;
    bool resumed = read_ledger(p), intact = false;

    if (resumed && !complete(p, client, &intact, err))
        return false;
    /* Without a ledger, a file of the right length was complete but not yet checked. */
    if (!resumed && (uint64_t)lseek(p->fd, 0, SEEK_END) == job->file->size &&
        !verify_file(p->path, job->file->hash, NULL, &intact, err))
        return false;
    if (!intact) {
        start_afresh(p);
        if (!complete(p, client, &intact, err))
            return false;
    }
    if (!intact) {
        unlink(p->path);
        return fail(err, ERR_IO,
                    "what arrived does not have the %s hash that the hub lists, so it was "
                    "discarded. A proxy or mirror may have changed it; try again",
                    strlen(job->file->hash) == COMMIT_LENGTH ? "SHA-1" : "SHA-256");
    }
    return rename(p->path, job->path) == 0 ||
           fail(err, ERR_IO, "cannot write %s: %s", job->path, strerror(errno));
}

bool download_file(struct client *client, const struct download *job, struct error *err)
{
    CLEANUP(partial) struct partial p = {job, mem_printf(err, "%s" PARTIAL_SUFFIX, job->path), -1};

    if (!p.path)
        return false;
    p.fd = open(p.path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (p.fd < 0)
        return fail(err, ERR_IO, "cannot write %s: %s", p.path, strerror(errno));

    bool ok = fetch_and_check(&p, client, err);
    uint64_t reached = ok ? job->file->size : bytes_arrived(&p);

    if (job->progress)
        job->progress(job->label, reached, reached);
    return ok;
}

bool download_head(struct client *client, const char *url, uint64_t bytes, const char *path,
                   struct error *err)
{
    const struct download job = {url, &(struct listed){.size = bytes}};
    CLEANUP(partial) struct partial p = {&job, mem_strdup(path, err), -1};

    if (!p.path)
        return false;
    p.fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (p.fd < 0)
        return fail(err, ERR_IO, "cannot write %s: %s", path, strerror(errno));
    start_afresh(&p);
    return fetch_missing(&p, client, err) &&
           (ftruncate(p.fd, (off_t)bytes) == 0 || /* drops the ledger */
            fail(err, ERR_IO, "cannot write %s: %s", path, strerror(errno)));
}
