/* A raw mail (RFC 5322 and MIME) as a mail program shows it: its subject and its text.
 *
 *     CLEANUP(mime_message) struct mime_message message = {0};
 *     return mime_is_message(raw) && mime_read(&message, raw, false, err) && use(message.body);
 */
#pragma once

#include "base/buffer.h"

struct mime_message {
    struct buffer subject, body; /* in UTF-8 */
    bool is_html, has_attachments;
};

/* Whether it opens with a mail's headers. */
bool mime_is_message(struct str text);

/* `raw` is UTF-8. Damage is read past, as mail programs do. Too many parts are ERR_TOO_LONG.
 * `prefers_plain` chooses where the same text is there as HTML too. */
bool mime_read(struct mime_message *out, struct str raw, bool prefers_plain, struct error *err);

void mime_message_cleanup(struct mime_message *message);
