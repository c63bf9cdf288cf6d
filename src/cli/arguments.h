/* From argv to a command's arguments, and from its flags to its help. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

/* `argv` is what follows the command's name, and ends in NULL. */
bool arguments_parse(struct arguments *out, const struct command *command, const char *const *argv,
                     struct arena *arena, struct error *err);

/* The command's own flags and then those of its sets, by index; NULL past the last. */
const struct flag *command_flag(const struct command *command, size_t index);

void help_program(FILE *stream, const struct command *const *commands, size_t count);
void help_command(FILE *stream, const struct command *command);
