/* What d3 and KnowLine share. Each is a Qwen3.5 that was trained on one ChatML prompt, which lists
 * the options under codes such as A and B. An option's logit is the prompt's last state times its
 * code's row of weights, and that state is the features.
 *
 * A family gives its prompt as a layout, and fills in the codes and their rows when it loads. */
#pragma once

#include "family/sequences.h"
#include "net/decoder.h"

struct decision_model {
    struct decoder net;
    const struct decision_layout *layout;
    char codes[MAX_OPTIONS][8];
    float *code_rows; /* [MAX_OPTIONS, width] */
    double temperatures[QUESTION_TYPES];
};

/* A prompt in the writing: add to `text`, then end the turn. */
struct turns {
    const struct decision_model *model;
    const struct question *question;
    struct wording wording;
    struct str state;
    struct buffer text;
    struct token_writer tokens;
};

/* Adds one of the wording's texts. */
void turns_add(struct turns *t, const char *key);

/* Makes a turn of the text, which stays text, trimmed as Qwen3.5's template trims it. */
void turns_end(struct turns *t, const char *role);

/* Both prompts tell an empty content from an absent one. */
static inline bool decision_is_given(const struct content *content)
{
    return content->json || content->text.length > 0;
}

/* Without the white space at its ends, by Python's measure. */
struct str decision_trim(struct str text);

struct decision_layout {
    void (*write_shared)(struct turns *t); /* optional: first turns that need no question */
    void (*write_question)(struct turns *t);
    size_t state_copies; /* in those two together */
    bool lists_yes_first;
};

bool decision_model_is_qwen3_5(const struct model_files *files);

/* Sets model->self, all but its layout, codes and rows. It reads the settings `max_tokens` and
 * `max_options`, and the caller rejects unknown ones. */
bool decision_model_load(struct model *model, const struct model_files *files,
                         struct fields *settings, struct error *err);

/* For a struct family. */
bool decision_model_room(const struct model *model, struct query *queries, size_t count,
                         struct arena *arena, struct error *err);
bool decision_model_plan(const struct model *model, struct window window, struct plan *plan,
                         struct arena *arena, struct error *err);
void decision_model_run(const struct model *model, const struct batch *batch,
                        const struct sequence *const *sequences);
void decision_model_read(const struct model *model, const struct plan *plan, size_t query,
                         struct reading *out);
double decision_model_temperature(const struct model *model, const struct question *question);
