/* `umpire serve`. The main thread only waits for signals, so it can act on one during a load. */
#include "base/host.h"
#include "base/log.h"
#include "base/log_output.h"
#include "cli/command.h"
#include "server/notify.h"
#include "server/server.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* Each is the setting of the same name in the config's "server" section. */
static const struct flag flags[] = {
    {"listen", 0, "ADDRESS", "HOST:PORT (default: 127.0.0.1:8080)"},
    {"api-key-file", 0, "FILE", "bearer keys, one a line; UMPIRE_API_KEY can hold one too"},
    {"allow-no-key", 0, NULL, "listen beyond loopback with no key"},
    {"allow-origin", 0, "ORIGIN", "let that site's pages call the API (CORS); may be repeated"},
    {"allow-host", 0, "HOST", "with no key, also answer to this name; may be repeated"},
    {"store", 0, "STORE", "keep decisions for review, in a SQLite file or at a postgresql:// URL"},
    {"audit-rate", 0, "X",
     "the share of answers that is drawn for review (default: all at first, then 0.02)"},
    {"max-error", 0, "X",
     "refit from the store's labels, so that at most this share of confident answers is wrong"},
    {"teacher", 0, "MODEL", "with --max-error: a model, pair or remote that labels the queue"},
    {"tune", 0, NULL,
     "with --max-error: also fine-tune the model, each time that the labels double"},
    {"retention-days", 0, "N", "to keep a stored decision that has no label (default: 30)"},
    {"log-format", 0, "FORMAT", "text (default) or json"},
    {"log-states", 0, NULL, "put each request's state in the log"},
    {"timeout", 0, "SECONDS", "to answer a request (default: 60)"},
    {"upload-timeout", 0, "SECONDS", "for a client to send a body or read a reply (default: 30)"},
    {"idle-timeout", 0, "SECONDS", "before an unused connection is closed (default: 75)"},
    {"drain-delay", 0, "SECONDS", "to go on listening after SIGTERM (default: 0)"},
    {"drain-timeout", 0, "SECONDS", "then, for requests to finish (default: 25)"},
    {"max-queue-tokens", 0, "N", "waiting work before a 529 (default: a few seconds' worth)"},
    {"max-requests", 0, "N", "requests under way (default: 256)"},
    {"max-connections", 0, "N", "open connections (default: 900)"},
    {"max-body-bytes", 0, "N", "a body, sent or decompressed (default: 32 MiB)"},
    {"max-buffered-bytes", 0, "N", "all requests and replies in memory (default: 256 MiB)"},
    {"max-questions", 0, "N", "questions in a request (default: 1024)"},
    {"max-states", 0, "N", "states in a batch (default: 1024)"},
    {0},
};

static json_t *all_values(const struct arguments *arguments, const char *name)
{
    CLEANUP(json) json_t *list = json_array();

    for (size_t i = 0; i < arguments->flag_count; i++)
        if (strcmp(arguments->flags[i].name, name) == 0 &&
            json_array_append_new(list, json_string_nocheck(arguments->flags[i].values[0])) != 0)
            return NULL;
    return TAKE(list);
}

/* A number that does not read as one stays a string, and the settings' check says what is due. */
static json_t *flag_as_json(const struct arguments *arguments, const struct flag *flag)
{
    if (!flag->value)
        return json_true();

    const struct str kind = str_of(flag->value);
    const char *text = flag_value(arguments, flag->name);
    json_t *number = str_is(kind, "N") || str_is(kind, "X") || str_is(kind, "SECONDS")
                         ? json_loads(text, JSON_DECODE_ANY, NULL)
                         : NULL;

    if (str_is(kind, "ORIGIN") || str_is(kind, "HOST"))
        return all_values(arguments, flag->name);
    return number ? number : json_string_nocheck(text);
}

static json_t *flags_as_settings(const struct arguments *arguments, struct error *err)
{
    CLEANUP(json) json_t *settings = json_object();

    for (const struct flag *flag = flags; flag->name; flag++) {
        char key[32];

        snprintf(key, sizeof key, "%s", flag->name);
        for (char *dash; (dash = strchr(key, '-'));)
            *dash = '_';
        if (!settings || (flag_given(arguments, flag->name) &&
                          json_object_set_new(settings, key, flag_as_json(arguments, flag)) != 0))
            return fail(err, ERR_MEMORY, "out of memory");
    }
    return TAKE(settings);
}

/* What `umpire learn` needs to load the same models, and to read texts as they are read here. */
static const char **learner_flags(const struct arguments *arguments, struct error *err)
{
    static const char *const passed[] = {
        "--config",   "--long-state", "--text-format", "--precision", "--kernels",
        "--no-cache", "--models-dir", "--offline",     "--device",    "--expert-cache-mb"};
    const char **words =
        mem_alloc(arguments->word_count + COUNT_OF(passed) + 1, 2 * sizeof *words, err);
    size_t count = 0;

    for (size_t i = 0; words && i < arguments->word_count; i++) {
        words[count++] = "-m";
        words[count++] = arguments->words[i];
    }
    for (size_t i = 0; words && i < COUNT_OF(passed); i++) {
        const char *name = passed[i] + strlen("--"), *value = flag_value(arguments, name);

        if (flag_given(arguments, name))
            words[count++] = passed[i];
        if (value)
            words[count++] = value;
    }
    return words;
}

/* The loads, which run one at a time on a thread that sends SIGUSR1 when it is done. */
struct server_loader {
    struct server *server;
    pthread_t thread, main_thread;
    bool is_running, is_wanted, has_loaded;
    bool succeeded;
    struct error error;
};

static void *load(void *context)
{
    struct server_loader *loader = context;

    loader->succeeded = server_load(loader->server, &loader->error);
    host_heap_trim();
    pthread_kill(loader->main_thread, SIGUSR1);
    return NULL;
}

/* Gives false if there is nothing to serve. */
static bool report_load(struct server_loader *loader)
{
    if (loader->has_loaded && loader->succeeded)
        log_info("reloaded");
    else if (loader->has_loaded)
        log_error("the reload failed, so nothing has changed: %s", loader->error.message);
    else if (loader->succeeded)
        log_info("ready; open %s to try it", server_url(loader->server));
    else
        return false;
    loader->has_loaded = true;
    notify_ready();
    return true;
}

static bool begin_load(struct server_loader *loader)
{
    if (loader->has_loaded)
        notify_reloading();

    int problem = pthread_create(&loader->thread, NULL, load, loader);
    loader->is_wanted = false;
    loader->is_running = !problem;
    if (!problem)
        return true;
    loader->succeeded = false;
    error_set(&loader->error, ERR_IO, "cannot start a thread: %s", strerror(problem));
    return report_load(loader);
}

static bool end_load(struct server_loader *loader)
{
    pthread_join(loader->thread, NULL);
    loader->is_running = false;
    return report_load(loader);
}

/* Gives true when told to stop, and false if the first load fails. */
static bool wait_for_stop(struct server_loader *loader, const sigset_t *signals)
{
    for (int number = SIGHUP; number != SIGTERM && number != SIGINT; sigwait(signals, &number)) {
        loader->is_wanted |= number == SIGHUP;
        if (number == SIGUSR1 && loader->is_running && !end_load(loader))
            return false;
        if (loader->is_wanted && !loader->is_running && !begin_load(loader))
            return false;
    }
    return true;
}

/* Threads inherit the mask, so this comes before any is started. */
static void block_signals(sigset_t *signals)
{
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(signals);
    sigaddset(signals, SIGHUP);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, signals, NULL);
}

static _Noreturn void exit_without_cleanup(void)
{
    log_output_flush();
    _Exit(EXIT_DONE);
}

/* A pass cannot be interrupted, and that of a large model may be long. */
static void *exit_when_overdue(void *drain_seconds)
{
    const double seconds_for_refusals = 3;

    poll(NULL, 0, (int)((*(const double *)drain_seconds + seconds_for_refusals) * 1e3));
    log_warning("stopped, with work still under way");
    exit_without_cleanup();
}

static void stop(struct server_loader *loader)
{
    static double drain_seconds; /* outlives this call, for the thread */
    pthread_t thread;
    sigset_t interrupt;

    drain_seconds = server_drain_seconds(loader->server);
    if (pthread_create(&thread, NULL, exit_when_overdue, &drain_seconds) == 0)
        pthread_detach(thread);
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL); /* a second Ctrl-C does not wait */
    log_info("draining");
    notify_stopping();
    server_drain(loader->server);
    log_info("stopped");
    if (loader->is_running) /* it may be a long download, which is safe to cut off */
        exit_without_cleanup();
}

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(json) json_t *settings = flags_as_settings(arguments, err);
    CLEANUP(mem) const char **passed = learner_flags(arguments, err);
    struct server_options options = {arguments->decider, settings, getenv("UMPIRE_API_KEY"),
                                     passed};
    sigset_t signals;

    if (!settings || !passed)
        return EXIT_ERROR;
    options.decider.models = arguments->words;
    options.decider.model_count = arguments->word_count;
    options.decider.check_memory = true;
    host_heap_keep_little();
    block_signals(&signals);
    if (!log_never_wait(err))
        return EXIT_ERROR;

    CLEANUP(server) struct server *server = server_start(&options, err);
    struct server_loader loader = {server, .main_thread = pthread_self()};

    if (!server)
        return EXIT_ERROR;
    log_info("listening on %s", server_url(server));
    if (!wait_for_stop(&loader, &signals)) {
        *err = loader.error;
        return EXIT_ERROR;
    }
    stop(&loader);
    return EXIT_DONE;
}

const struct command command_serve = {
    .name = "serve",
    .usage = "[[NAME=]MODEL...] [OPTIONS]",
    .summary = "Answer Jev requests over HTTP",
    .example = "umpire serve\n"
               "umpire serve laya fast=minilm --listen 0.0.0.0:8080 --api-key-file keys.txt",
    .flags = flags,
    .flag_sets = FLAGS_HUB | FLAGS_ENGINE | FLAGS_DECIDE,
    .run = run,
};
