/* What a chat model is asked, as a tree of tokens that hangs from the state, and how the
 * log-probabilities that are read on it become a question's logits.
 *
 *     letters      state -+- question, options A to C -> "A" "B" "C"
 *                         +- question, options C to A -> "A" "B" "C"
 *     likelihood   state --- question -> "lost" "pay" -+- "lost" -> "card"
 *                                                      +- "pay"  -> "bill"
 */
#pragma once

#include "family/chat_format.h"
#include "family/sequences.h"

enum readout { READOUT_LETTERS, READOUT_LIKELIHOOD };
enum { CHAT_LETTERS = 26, SPELLINGS = 6 };

/* The tokens that open one answer, such as "yes" and " Yes". The rest of the list is -1. */
struct spellings {
    int32_t ids[SPELLINGS];
};

/* All that a model's prompts share. */
struct chat_style {
    const struct tokenizer *tokenizer;
    struct chat_format format;
    struct token_run opening; /* up to the state */
    struct token_run closing; /* from the question to the reply */
    struct spellings letters[CHAT_LETTERS], no_yes[2];
};

/* With `tokenizer` and `format` set, fills in the rest. */
bool chat_style_init(struct chat_style *style, int32_t begin_token, struct arena *arena,
                     struct error *err);

/* The tokens that follow `opening`. `limit` is as in tokenizer_encode(). */
bool chat_encode_state(const struct chat_style *style, struct str state, size_t limit,
                       struct tokens *out, struct error *err);

/* One sequence. It is read for log p(target) at each mark, with `per_mark` targets to a mark. */
struct branch {
    struct token_run passage; /* may be empty: the rest of a name that is one token */
    const int32_t *targets;   /* a -1 reads as impossible */
    size_t per_mark;
    bool continues_first; /* it hangs from the first branch, not from the state */
};

static inline size_t target_count(const struct branch *branch)
{
    return branch->passage.mark_count * branch->per_mark;
}

struct chat_prompt {
    enum readout readout;
    size_t option_count;
    struct branch *branches;
    size_t branch_count;
    size_t tokens;             /* of all branches */
    size_t longest_path;       /* from the state to a leaf */
    struct token_run no_state; /* stands for the state in the likelihood readout's prior */
};

/* Text past `limit` tokens may be left out, since the prompt is then too long anyway. */
bool chat_prompt_init(struct chat_prompt *prompt, const struct chat_style *style,
                      const struct question *question, enum readout readout, struct wording wording,
                      size_t limit, struct arena *arena, struct error *err);

/* `sequences` has one for each branch that is not empty. Fills in a log-probability for each
 * option, and gives the share of the model's reply that is among the answers. */
double chat_prompt_read(const struct chat_prompt *prompt, const struct sequence *sequences,
                        float *log_probabilities);
