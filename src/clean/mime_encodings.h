/* How a mail carries text: transfer encodings, character sets and encoded words. */
#pragma once

#include "base/buffer.h"

/* These append UTF-8. A byte that means nothing in its character set becomes U+FFFD. */

/* `transfer` and `charset` are as the headers give them, and may be empty. */
void mime_decode_body(struct buffer *out, struct str body, struct str transfer, struct str charset);

/* Unfolds a header's value, and decodes each =?charset?Q?word?= in it (RFC 2047). */
void mime_decode_header(struct buffer *out, struct str value);

/* Takes a line off `rest`, without its end: LF, CR, CR LF, or CR CR LF as a second conversion for
 * Windows leaves it. */
struct str mime_take_line(struct str *rest);
