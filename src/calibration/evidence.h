/* What the models made of one question, after windows and rounds and before calibration. */
#pragma once

#include "api/answer.h"

enum { MAX_VIEWS = 2 };

enum view_status { VIEW_ABSENT, VIEW_PRESENT, VIEW_SKIPPED, VIEW_FAILED };

struct view {
    enum view_status status;
    const float *logits;   /* [options], the default temperature applied; zeros if they are mute */
    const float *features; /* [feature_count], or NULL */
    size_t feature_count;
    double temperature; /* the default one, which the logits were divided by */
    bool mute;          /* the model has no opinion without a fitted head */
    unsigned reasons;
    size_t windows, tokens_dropped;
    /* [windows, feature_count], where it is mute and so could not take the highest; else NULL. */
    const float *window_features;

    /* For decide/auto_precision.h, and not kept: */
    bool can_jump;          /* it hangs on which option won a round, or on which window was taken */
    double off_format_odds; /* the highest of its readings' */
};

struct evidence {
    const struct question *question;
    const json_t *state;
    struct view views[MAX_VIEWS];
};

/* All that a calibration is bound to in one model. */
struct identity {
    const char *name;    /* for messages only */
    const char *weights; /* a digest, or a remote's identity */
    /* A digest of all else that can move a probability. NULL for a remote and in a version 1 file,
     * and then not compared. */
    const char *files;
    const char *family;
    const char *wording;         /* the one that a fit was made with, or would be now */
    const char *const *wordings; /* all that a loaded model offers, ending in NULL */
    const char *variant;         /* the settings that move probabilities */
    const char *precision;
    size_t feature_count;
    const char *const *readouts; /* NULL if there is one way */
    size_t default_readout;
};

size_t identity_readout_count(const struct identity *model);

/* Whether two lists of one decider's models are the same. */
bool identities_are_same(const struct identity *a, size_t a_count, const struct identity *b,
                         size_t b_count);
