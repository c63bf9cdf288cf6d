/* What a caller tells a remote model besides its questions, and what it gets back. */
#pragma once

#include "api/answer.h"

struct remote_answer {
    double *probabilities; /* [options]; 0 for an option that the server did not return */
    unsigned reasons;
    size_t windows, tokens_dropped; /* 0 unless the server reports them */
};

struct remote_call {
    double deadline;                  /* on clock_seconds(); 0: only the remote's own timeout */
    bool (*abandoned)(void *context); /* optional, polled */
    void *context;
    enum long_state long_state; /* these two are passed on to another umpire */
    struct str language;
    size_t input_tokens;    /* set to what the server reports */
    const size_t *wordings; /* [questions], indexes into remote_wordings(); NULL: all 0 */
    bool model_changed;     /* set if the server names another model than it did at the start */
};
