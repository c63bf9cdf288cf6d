/* Tells a mail's new message from the history that it quotes. */
#pragma once

#include "base/buffer.h"

/* What a mail program's HTML says of a line. */
enum line_mark {
    LINE_UNMARKED,
    LINE_QUOTED,
    LINE_NEAR_QUOTE,   /* where "On ... wrote:" goes, though people also type there */
    LINE_IN_QUOTE_BOX, /* around Gmail's quotes, where inline replies also go */
    LINE_REPLY_HEADER, /* all that follows is history */
    LINE_SIGNATURE,
};

struct mail {
    struct str text;
    struct str line_marks; /* a byte for each line; empty for plain text */
    bool is_certain;       /* else it may be Markdown or a log, where ">" alone shows nothing */
    bool is_forwarded;     /* as its subject says */
};

struct mail_parts {
    bool has_message, has_history, has_signature;
    bool has_forward; /* with which the message ends */
};

/* Appends the new message to `message`, unless that is NULL. */
struct mail_parts history_split(const struct mail *mail, struct buffer *message);

bool history_subject_is_forward(struct str subject);
