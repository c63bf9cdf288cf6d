#include "base/buffer.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "hub/remove.h"
#include "roster/selection.h"

static void print_removal(const char *name, const struct removal *r)
{
    terminal_print(stdout, str_of(name), 0);
    if (r->download_bytes + r->prepared_bytes == 0)
        fputs(": nothing removed", stdout);
    else
        fputs(": removed ", stdout);
    if (r->download_bytes > 0)
        printf("%s of downloads%s", size_text(r->download_bytes).text,
               r->prepared_bytes > 0 ? " and " : "");
    if (r->prepared_bytes > 0)
        printf("%s of prepared weights", size_text(r->prepared_bytes).text);
    if (r->own_files)
        fputs("; your own files are never removed", stdout);
    else if (!r->shared_files && r->download_bytes == 0)
        fputs("; it is not here", stdout);
    putchar('\n');
    fflush(stdout);
}

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(selection) struct selection s = {0};
    CLEANUP(buffer) struct buffer kept = {0};

    if (arguments->word_count == 0) {
        error_set(err, ERR_USAGE, "name a model to remove");
        return EXIT_USAGE;
    }
    if (!selection_read(&s, &arguments->decider, arguments->words, arguments->word_count, err))
        return EXIT_ERROR;
    for (size_t i = 0; i < s.count; i++) {
        struct removal removal;

        if (!hub_remove(s.models[i].source, &s.hub, flag_given(arguments, "force"), &removal,
                        &s.arena, err))
            return EXIT_ERROR;
        print_removal(s.models[i].name, &removal);
        if (removal.shared_files)
            buffer_printf(&kept, "%s%s", kept.length ? " and " : "", removal.shared_files);
    }
    if (!buffer_check(&kept, err))
        return EXIT_ERROR;
    if (kept.length == 0)
        return EXIT_DONE;
    error_set(err, ERR_IO,
              "another program downloaded files in %s and may need them, so they were kept; "
              "--force removes them",
              kept.data);
    return EXIT_ERROR;
}

const struct command command_rm = {
    .name = "rm",
    .usage = "MODEL... [FLAGS]",
    .summary = "Remove downloaded models and their prepared weights",
    .example = "umpire rm flan-t5-small",
    .flags =
        (const struct flag[]){
            {"force", 0, NULL, "also remove what other programs put in the Hugging Face cache"},
            FLAG_CONFIG,
            {0},
        },
    .flag_sets = FLAGS_HUB,
    .run = run,
};
