/* What trails a mail's message. Each function gives a start of the text, and never an empty one.
 * Where a line could be part of the message, it stays. */
#pragma once

#include "base/str.h"

/* Drops the last paragraphs that are legal notices, or a mailing list's boilerplate. */
struct str signature_drop_footer(struct str text);

/* Drops "Sent from my phone", what follows "-- ", and a closing such as "Regards" with the name. */
struct str signature_drop(struct str text);

/* Whether the text is only such things, or a greeting. */
bool signature_is_all(struct str text);
