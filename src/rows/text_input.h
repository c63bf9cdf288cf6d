/* A user's file as UTF-8. One in another encoding is converted if --encoding names it. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#include <iconv.h>
#include <stdio.h>

/* The most in one line, one row or one whole text: as much as in one request. */
enum { MAX_ROW_BYTES = 32 << 20 };

/* Starts as {0}. */
struct text_input {
    FILE *stream;
    const char *encoding; /* NULL: UTF-8, with no converter */
    iconv_t converter;
    char raw[16], text[64]; /* one character, before and after */
    size_t raw_length, text_length, text_at;
    size_t unit; /* the fewest bytes that a character has had */
};

/* The stream stays the caller's. */
bool text_input_open(struct text_input *input, FILE *stream, const char *encoding,
                     struct error *err);
void text_input_cleanup(struct text_input *input);

/* The next byte, or EOF. What cannot be converted comes as 0xff, which is never UTF-8. */
int text_input_byte(struct text_input *input);

/* Fails on the first line of a workbook, or of UTF-16 that was not named. */
bool text_input_check_start(struct str line, struct error *err);

/* Sets the error for text that did not come as UTF-8, and gives false. */
bool text_input_refuse(const struct text_input *input, struct error *err);

/* Reads a whole file into `out`, without its byte order mark. "-" is standard input. */
bool text_file_read(struct buffer *out, const char *path, const char *encoding, struct error *err);

/* Fails if JSON text has more values than a request may. Each takes up to 80 times its bytes. */
bool text_check_json_size(struct str text, struct error *err);

/* A JSON file in UTF-8, within the limits of a request. */
json_t *text_file_read_json(const char *path, struct error *err);

bool text_is_utf8(struct str text);

/* A JSON string of any bytes, with U+FFFD for those that are not UTF-8. NULL: out of memory. */
json_t *text_repaired(struct str bytes);
