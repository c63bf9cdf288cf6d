#include "cli/arguments.h"

enum { HELP_COLUMN = 28, PAGE_COLUMNS = 80 };

/* Prints words from `column` on, wrapping them under HELP_COLUMN. */
static void print_wrapped(FILE *stream, const char *text, int column)
{
    while (*text) {
        int length = (int)strcspn(text, " ");

        if (column + 1 + length > PAGE_COLUMNS && column > HELP_COLUMN) {
            fputc('\n', stream);
            column = 0;
        }
        column += fprintf(stream, "%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "",
                          length, text);
        text += length;
        text += strspn(text, " ");
    }
    fputc('\n', stream);
}

static void print_flag(FILE *stream, const struct flag *flag)
{
    int column = flag->letter ? fprintf(stream, "  -%c, --%s", flag->letter, flag->name)
                              : fprintf(stream, "  --%s", flag->name);

    if (flag->value)
        column += fprintf(stream, " %s", flag->value);
    if (column + 2 > HELP_COLUMN) {
        fputc('\n', stream);
        column = 0;
    }
    print_wrapped(stream, flag->help, column);
}

static void print_indented(FILE *stream, struct str lines)
{
    for (size_t at = 0; at < lines.length;) {
        size_t length = strcspn(lines.data + at, "\n");

        fprintf(stream, "  %.*s\n", (int)length, lines.data + at);
        at += length + 1;
    }
}

void help_command(FILE *stream, const struct command *command)
{
    const struct flag *flag;

    fprintf(stream, "Usage: umpire %s %s\n\n%s\n\nExamples:\n", command->name, command->usage,
            command->summary);
    print_indented(stream, str_of(command->example));
    fputs("\nFlags:\n", stream);
    for (size_t i = 0; (flag = command_flag(command, i)); i++)
        print_flag(stream, flag);
}

void help_program(FILE *stream, const struct command *const *commands, size_t count)
{
    fputs("umpire answers typed questions about a text, with probabilities and a verdict.\n\n"
          "Usage: umpire COMMAND [FLAGS]\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n", stream);
    for (size_t i = 0; i < count; i++) {
        const char *example = commands[i]->example, *end = example + strcspn(example, "\n");

        while (*end && end[-1] == '\\') /* the first command line, with its continuations */
            end += 1 + strcspn(end + 1, "\n");
        print_indented(stream, (struct str){example, (size_t)(end - example)});
    }
    fputs("\n`umpire COMMAND --help` lists a command's flags; `umpire --version` gives the "
          "version.\n",
          stream);
}
