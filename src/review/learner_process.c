#include "review/learner_process.h"

#include "api/dumps.h"
#include "base/clock.h"
#include "base/host.h"
#include "base/mem.h"

#include <math.h>
#include <signal.h>
#include <sys/wait.h>

enum { OWN_WORDS = 16, FIRST_WAIT = 1, LONGEST_WAIT = 3600 };

static pid_t start(const struct review_loop_options *o, struct error *err)
{
    CLEANUP(buffer) struct buffer max_error = {0};
    size_t flags = 0, count = 0;

    while (o->learner_flags[flags])
        flags++;
    dumps_real(&max_error, o->max_error);

    CLEANUP(mem) const char **words = mem_alloc(OWN_WORDS + flags, sizeof *words, err);
    CLEANUP(mem) char *store = mem_printf(err, LEARNER_STORE_VARIABLE "=%s", o->store);
    if (!words || !store || !buffer_check(&max_error, err))
        return 0;

    const char *const first[] = {"umpire",
                                 "learn",
                                 "--follow",
                                 "--threads",
                                 "1",
                                 "--max-error",
                                 max_error.data,
                                 "--log-format",
                                 o->log_format == LOG_JSON ? "json" : "text"};
    for (; count < COUNT_OF(first); count++)
        words[count] = first[count];
    if (o->tunes)
        words[count++] = "--tune";
    if (o->teacher) {
        words[count++] = "--teacher";
        words[count++] = o->teacher;
    }
    memcpy(words + count, o->learner_flags, flags * sizeof *words);
    return host_start_self(words, store, err);
}

static bool wait_longer(struct learner_process *p, const char *cause)
{
    double now = clock_seconds();

    p->pid = 0;
    p->wait = now - p->started_at > LONGEST_WAIT
                  ? FIRST_WAIT
                  : fmin(LONGEST_WAIT, fmax(FIRST_WAIT, 2 * p->wait));
    p->start_at = now + p->wait;
    log_error("the learner will start again in %.0f s: %s", p->wait, cause);
    return false;
}

bool learner_process_keep(struct learner_process *p, const struct review_loop_options *options)
{
    struct error err;
    int status = 0;

    if (p->pid > 0 && waitpid(p->pid, &status, WNOHANG) != 0)
        return wait_longer(p, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it has exited");
    if (p->pid > 0 || clock_seconds() < p->start_at)
        return true;
    p->started_at = clock_seconds();
    return (p->pid = start(options, &err)) > 0 || wait_longer(p, err.message);
}

/* All that it writes is in transactions. */
void learner_process_stop(struct learner_process *p)
{
    if (p->pid > 0 && kill(p->pid, SIGKILL) == 0)
        waitpid(p->pid, NULL, 0);
    p->pid = 0;
}
