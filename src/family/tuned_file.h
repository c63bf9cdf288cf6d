/* tuned.json, which makes a folder a tuned model: how it reads a state, and what it was taught.
 * docs/tuning.md gives the format. */
#pragma once

#include "api/question.h"
#include "family/embed_folder.h"

#define TUNED_FILE "tuned.json"
#define TUNED_FORMAT "umpire-tuned"

enum { TUNED_VERSION = 2 };

/* What a state's tokens are made from, and how their states become one vector. */
struct tuned_reading {
    enum pooling pooling; /* a mean is over the hypothesis, if there is one */
    size_t max_tokens;
    struct str prefix;
    struct str hypothesis; /* the second text of a pair, whose first is the state; may be empty */
    bool lower_case;
    bool json_as_lines; /* `key: value`; else as json.dumps writes it */
};

/* Starts as {0}. */
struct tuned_file {
    struct tuned_reading reading;
    const json_t *languages; /* NULL if it reads most */
    const json_t *questions;
    size_t outputs; /* the options of all the questions, in order: one row of the heads each */
    json_t *root;
};

bool tuned_is_folder(const char *path);

bool tuned_file_read(struct tuned_file *out, const char *folder, struct error *err);

/* The same from its JSON. `name` opens each message. */
bool tuned_file_take(struct tuned_file *out, json_t *json, const char *name, struct error *err);
void tuned_file_cleanup(struct tuned_file *file);

/* The text of a new one, which the caller frees. `languages` may be NULL. */
char *tuned_file_text(const struct tuned_reading *reading, const json_t *languages,
                      const struct question *questions, size_t question_count, const json_t *notes,
                      struct error *err);

/* Finds the output of each option, whatever the question's id and the order of its options. A
 * choice may leave options out. Any other question is refused by name. */
bool tuned_file_match(const struct tuned_file *file, const struct question *question,
                      size_t *outputs, struct error *err);
