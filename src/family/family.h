/* A family is all that decide/ sees of a local model.
 *
 *     encode   a state becomes tokens, once
 *     room     how many of those tokens fit beside each question
 *     plan     a window of the state, and questions, become sequences
 *     run      any set of sequences, from any plans, goes through the net in one pass
 *     read     a question's logits and features come out of its plan
 *
 * run is called by one thread at a time; the others from many at once. */
#pragma once

#include "api/answer.h"
#include "base/arena.h"
#include "family/wording.h"
#include "ops/pass.h"
#include "text/tokenizer.h"
#include "weights/file_record.h"
#include "weights/loader.h"

/* A question as a model is asked it. In a round it holds only some of the user's options. */
struct query {
    const struct question *question;
    size_t readout; /* an index into traits.readouts */
    size_t wording; /* an index into traits.wordings and model->wordings.items */

    /* Set by room: */
    size_t room;     /* for state tokens; 0 if the question does not fit whole */
    size_t overhead; /* tokens that planning it costs beside the state's, at most */
    size_t setup;    /* tokens that it costs once, however many windows it has */
    void *prompt;    /* the family's own, so that the question is tokenized once */
};

/* The part of a state that one plan reads. */
struct window {
    const int32_t *ids;
    size_t count;
};

struct sequence {
    const int32_t *tokens;
    size_t length;                 /* at least 1 */
    const struct sequence *parent; /* a prefix, earlier in the same plan; or NULL */
    const struct query *query;     /* the one that it serves; NULL if it may serve several */
    const uint32_t *marks;         /* the positions in it that are read, ascending */
    size_t mark_count;
    /* Part of a query's `setup`. Only the query's first plan has it, and only if its result is not
     * remembered; that plan must have run before a later one is read. */
    bool is_setup;
    const void *detail; /* the family's own */
    float *output;      /* where run leaves what read needs */
};

/* Lives in the caller's arena. */
struct plan {
    struct sequence *sequences;
    size_t sequence_count;
    const struct query *const *queries;
    size_t query_count;
    void *detail; /* the family's own */
};

struct reading {
    float *logits;          /* [options], before any temperature; the caller provides the room */
    float *features;        /* [traits.feature_count], likewise; NULL if they are not wanted */
    unsigned reasons;       /* such as REASON_OFF_FORMAT */
    double off_format_odds; /* above 1 it has that reason; 0 if it never could */
};

struct traits {
    const char *const *readouts; /* NULL if there is one way; else their names, then NULL */
    size_t default_readout;
    const char *const *wordings; /* their names, then NULL; model_load() sets these two */
    size_t default_wording;
    size_t max_options;         /* that the model reads well at once; more go in rounds */
    size_t feature_count;       /* in a reading */
    size_t longest_path;        /* tokens of a sequence with its ancestors, at most */
    size_t values_per_sequence; /* of the matrices, those that not every token meets */
    size_t fixed_outputs;       /* its labels, if it reads no question; else 0 */
    bool joins_questions;       /* an answer depends on the questions that are asked with it */
    bool needs_noul_labels;     /* its logits say nothing about a noul: only a fitted head can */
    bool cut_keeps_array_end;   /* `cut` drops the start of an array, as of a conversation */
    bool has_experts;           /* so its passes should be full; model_load() sets it */
    const char *chat_format;    /* the name of a chat model's; else NULL */
    char variant[128];          /* the settings in force that move probabilities, as text */
};

struct model {
    const struct family *family;
    void *self; /* the family's own */
    struct tokenizer *tokenizer;
    struct traits traits;
    struct pass_limits limits; /* for the family's own mats; model_load() sets `tokens` */

    /* Set by model_load(): */
    struct wordings wordings; /* ready before the family's load */
    enum precision precision;
    const struct gpu *gpu; /* NULL on the CPU */
    struct digest weights_digest;
    /* Of all else that it was loaded from. Stored calibrations hold it, so a family must go on
     * reading the same files. */
    struct digest files_digest;
    struct file_record files;
    struct checkpoint *checkpoint;
    struct loader *loader;
    struct pass *pass;
    struct packing *packing;
    struct model *int8; /* with auto: the same model in int8; else NULL, as the next */
    struct int8_drift *int8_drift;
};

/* What a family is recognised by and loaded from. */
struct model_files {
    const char *path; /* a folder or a .gguf file */
    const struct checkpoint *checkpoint;
    const json_t *config;   /* the folder's config.json, or NULL */
    const json_t *modules;  /* sentence-transformers' modules.json, or NULL */
    const json_t *settings; /* the catalogue's, under the user's; an unknown key is an error */
};

struct family {
    const char *name;
    bool (*recognises)(const struct model_files *files);

    /* Fills in self, tokenizer, traits and limits, and lists the weights with model->loader. */
    bool (*load)(struct model *model, const struct model_files *files, struct error *err);

    /* Optional: work that needs the weights and the pass. It may be called twice. */
    bool (*warm)(struct model *model, struct error *err);

    /* Optional: frees what `self` holds outside loader_alloc(), however far load got. */
    void (*unload)(struct model *model);

    /* `limit` is as in tokenizer_encode(). */
    bool (*encode)(const struct model *model, const struct content *state, size_t limit,
                   struct tokens *out, struct error *err);

    /* Sees all the queries that are asked together, since they may share a sequence. */
    bool (*room)(const struct model *model, struct query *queries, size_t count,
                 struct arena *arena, struct error *err);

    /* Fills in the sequences of plan->queries. The window fits the room of each. */
    bool (*plan)(const struct model *model, struct window window, struct plan *plan,
                 struct arena *arena, struct error *err);

    /* batch->spans[i] holds sequences[i]. Allocates nothing. pass_wait() is called after it. */
    void (*run)(const struct model *model, const struct batch *batch,
                const struct sequence *const *sequences);

    /* For plan->queries[query], once all the plan's sequences have run. */
    void (*read)(const struct model *model, const struct plan *plan, size_t query,
                 struct reading *out);

    /* Optional: the checkpoint's own temperature for a question. */
    double (*temperature)(const struct model *model, const struct question *question);
};

extern const struct family family_laya, family_gliner, family_embed, family_t5, family_chat,
    family_nli, family_classifier, family_tuned, family_gliclass, family_d3, family_knowline,
    family_bare_encoder;

/* The family of these files, from the list in families.c. */
const struct family *family_recognise(const struct model_files *files, struct error *err);
