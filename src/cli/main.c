#include "base/log.h"
#include "cli/arguments.h"

#include <errno.h>
#include <signal.h>

static const struct command *const commands[] = {
    &command_serve,     &command_ask,  &command_batch, &command_eval,  &command_check,
    &command_calibrate, &command_tune, &command_learn, &command_store, &command_models,
    &command_pull,      &command_rm,   &command_plan,  &command_bench,
};

static const struct command *find_command(const char *name, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return fail(err, ERR_USAGE, "there is no command \"%s\"; `umpire --help` lists them", name);
}

static enum exit_code run_command(const struct command *command, const char *const *argv,
                                  struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct arguments arguments;
    enum exit_code code = EXIT_DONE;

    if (!arguments_parse(&arguments, command, argv, &arena, err))
        code = EXIT_ERROR;
    else if (flag_given(&arguments, "help"))
        help_command(stdout, command);
    else
        code = command->run(&arguments, err);
    if (code != EXIT_DONE && err->kind == ERR_USAGE)
        error_set(err, ERR_USAGE, "%s (see `umpire %s --help`)", err->message, command->name);
    return code;
}

static enum exit_code run(const char *const *argv, struct error *err)
{
    if (!argv[0]) {
        help_program(stderr, commands, COUNT_OF(commands));
        return EXIT_USAGE;
    }

    const struct str first = str_of(argv[0]);
    bool help = str_is(first, "--help") || str_is(first, "-h") || str_is(first, "help");

    if (str_is(first, "--version")) {
        puts("umpire " UMPIRE_VERSION);
        return EXIT_DONE;
    }
    if (help && !argv[1]) {
        help_program(stdout, commands, COUNT_OF(commands));
        return EXIT_DONE;
    }

    const struct command *command = find_command(argv[help], err);
    if (!command)
        return EXIT_USAGE;
    return run_command(command, help ? (const char *[]){"--help", NULL} : argv + 1, err);
}

int main(int argc, char **argv)
{
    struct error err = {0};

    signal(SIGXFSZ, SIG_IGN); /* so that a write past `ulimit -f` fails, as on a full disk */
    json_setup();

    enum exit_code code = run((const char *const *)argv + (argc > 0), &err);

    if (code != EXIT_ERROR && (fflush(stdout) != 0 || ferror(stdout))) {
        error_set(&err, ERR_IO, "cannot write to standard output: %s", strerror(errno));
        code = EXIT_ERROR;
    }
    if (code == EXIT_DONE || err.kind == ERR_NONE)
        return (int)code;
    log_error("%s", err.message);
    return err.kind == ERR_USAGE ? EXIT_USAGE : (int)code;
}
