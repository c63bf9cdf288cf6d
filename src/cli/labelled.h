/* What batch, eval and calibrate share: the flags and files of questions and rows. */
#pragma once

#include "cli/command.h"
#include "rows/dataset.h"

/* Rows for a command's list of flags. */
// clang-format off
#define ROW_FLAGS \
    {"questions", 'q', "FILE", "a Jev `questions` object, a whole request, or `moderation`"}, \
    {"text-column", 0, "NAME", "the column with the text (default: text, message, body or state); " \
                               "repeat it to make the state an object of several"}, \
    {"encoding", 0, "NAME", "the rows' encoding, such as cp1252 or utf-16 (default: UTF-8)"}
#define LABEL_FLAGS \
    {"label-column", 0, "[ID=]NAME", "the column with a question's labels (default: its id)"}, \
    {"replay", 0, "FILE", "recorded Jev requests and responses, in place of questions and rows"}
// clang-format on

/* Starts as {0}. */
struct labelled {
    struct request questions;
    json_t *questions_json;
    struct dataset_options options;
    struct rows *rows;
    struct dataset dataset;
    struct arena arena;
};

/* Reads the questions and opens the rows. */
bool labelled_open(struct labelled *files, const struct arguments *arguments, struct error *err);

/* Reads the whole dataset, from those or from --replay. */
bool labelled_read(struct labelled *files, const struct arguments *arguments, struct error *err);
void labelled_cleanup(struct labelled *files);

/* The file that the users' texts come from, for file_write_private(). */
const char *labelled_input(const struct arguments *arguments);

/* Loads the models. Which rows they answer does not depend on the speed of the machine. */
struct decider *labelled_decider(const struct arguments *arguments, struct error *err);

/* Fails now, not after the work, if the flag's file cannot be written or is one of the inputs. */
bool labelled_check_output(const struct arguments *arguments, const char *flag, struct error *err);
