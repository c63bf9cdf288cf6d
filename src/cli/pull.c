#include "cli/command.h"
#include "roster/selection.h"

#include <stdio.h>

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(selection) struct selection s = {0};
    bool refresh = flag_given(arguments, "refresh");

    if (!selection_read(&s, &arguments->decider, arguments->words, arguments->word_count, err))
        return EXIT_ERROR;
    s.hub.allows_bare_encoder = true;
    for (size_t i = 0; i < s.count; i++) {
        struct located found;

        s.hub.settings = s.models[i].settings;
        if (!(refresh ? hub_refresh : hub_locate)(s.models[i].source, &s.hub, &found, &s.arena,
                                                  err))
            return EXIT_ERROR;
        puts(found.path);
        fflush(stdout);
    }
    return EXIT_DONE;
}

const struct command command_pull = {
    .name = "pull",
    .usage = "[MODEL...] [FLAGS]",
    .summary = "Download models, and print where they are",
    .example = "umpire pull minilm\n"
               "umpire pull bartowski/SmolLM2-135M-Instruct-GGUF:Q8_0\n"
               "umpire pull --config umpire.json --models-dir /var/lib/umpire/models",
    .flags =
        (const struct flag[]){
            {"refresh", 0, NULL,
             "ask the hub even if the model is here: follow a branch that has moved, check every "
             "hash and replace damaged files"},
            FLAG_CONFIG,
            {0},
        },
    .flag_sets = FLAGS_HUB,
    .run = run,
};
