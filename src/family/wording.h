/* The sentences of a family's prompts, from models/wordings/FAMILY.json:
 *
 *     {"default": "1", "wordings": {"1": {"after_options": "\nAnswer:"}, "2": {...}}}
 *
 * A calibration names the wording that it was fitted with, so a released wording is never edited,
 * moved or removed: an improvement is a new one, added last, with the same keys. */
#pragma once

#include "api/question.h"
#include "base/buffer.h"

enum { MAX_WORDINGS = 16 };

struct wording {
    const json_t *texts;
};

struct wordings {
    json_t *file;
    const char *names[MAX_WORDINGS + 1]; /* then NULL */
    struct wording items[MAX_WORDINGS];
    size_t default_index;
};

/* A family without a file, whose prompt is fixed by its training, has one empty wording, "1".
 * The key "wording" of `settings`, which may be NULL, overrides the file's default. */
bool wordings_load(struct wordings *out, const char *family, const json_t *settings,
                   struct error *err);
void wordings_cleanup(struct wordings *wordings);

/* The key must be there. */
struct str wording_text(struct wording wording, const char *key);

/* A question's own instructions, or else the wording's "choice_instructions", "score_instructions"
 * or "noul_instructions". */
struct str wording_instructions(struct wording wording, const struct question *question);

/* Writes "before_letter", the letter of an option and "after_letter". */
void wording_write_letter(struct buffer *out, struct wording wording, size_t index);

/* Writes `report_fraud` as "report fraud". */
void wording_write_name(struct buffer *out, struct str name);

/* "name: description", or whichever of the two says something: a level's name is just its index. */
void wording_write_option(struct buffer *out, const struct question *question, size_t index,
                          void (*write_content)(struct buffer *out, const struct content *content));

/* A string as it is, and other JSON as `key: value` lines. */
void wording_write_content(struct buffer *out, const struct content *content);
