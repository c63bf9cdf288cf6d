/* The daemon, with allocations that fail on demand. usage: starved_server MODEL
 * Prints its URL. Then each line "ALLOWED PERSISTENTLY" on standard input goes to
 * mem_fail_after() once no connection is open, and is answered with "ALLOCATIONS LIVE_BLOCKS". */
#include "base/log.h"
#include "server/server.h"
#include "server/state.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    struct error err = {0};
    char line[64];

    json_setup();
    signal(SIGPIPE, SIG_IGN);

    CLEANUP(json) json_t *flags = json_pack("{ss}", "listen", "127.0.0.1:0");
    const struct server_options options = {
        .decider = {.models = (const char *const *)argv + 1,
                    .model_count = (size_t)argc - 1,
                    .precision = getenv("PROBE_PRECISION"),
                    .engine.threads = 1},
        .flags = flags,
    };
    CLEANUP(server) struct server *server = server_start(&options, &err);

    if (!server || !server_load(server, &err)) {
        log_error("%s", err.message);
        return 1;
    }
    puts(server_url(server));
    while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        char *rest;
        long allowed = strtol(line, &rest, 10);

        while (server->connections > 0)
            sched_yield();
        mem_fail_after(allowed, strtol(rest, NULL, 10) != 0);
        printf("%zu %zu\n", mem_allocations(), mem_live_blocks());
    }
    return 0;
}
