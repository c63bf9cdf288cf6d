/* What the parts of the Jinja renderer share. Values are JSON, and all live until the end. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

enum { JINJA_MAX_ARGUMENTS = 32 };

struct jinja_token {
    enum {
        JINJA_TEXT,
        JINJA_PRINT,
        JINJA_STATEMENT,
        JINJA_CLOSE,
        JINJA_WORD,
        JINJA_LITERAL,
        JINJA_END
    } kind;
    struct str text; /* of a text, or of a word: a name or an operator */
    json_t *value;   /* of a literal */
};

struct jinja {
    struct jinja_token *tokens;
    size_t token_count, token_capacity;
    size_t at;         /* the next token */
    json_t *values;    /* owns every value that was made */
    json_t *undefined; /* the only float */
    json_t *macros;    /* by name, where each one's parameters start */
    struct jinja_scope *scope, *top_scope;
    struct buffer *out;
    enum { JINJA_GO_ON, JINJA_CONTINUE, JINJA_BREAK } flow;
    size_t depth, budget;
    struct error *err;
    bool ok; /* after a failure, functions give `undefined` and the tokens seem to end */
};

struct jinja_arguments {
    json_t *values[JINJA_MAX_ARGUMENTS];
    struct str names[JINJA_MAX_ARGUMENTS]; /* empty for those given by position */
    size_t count;
};

/* jinja_tokens.c. The tokens point into the template, whose lines end in \n. */
void jinja_tokenize(struct jinja *j, struct str template);

/* jinja_values.c */
json_t *jinja_fail(struct jinja *j, const char *format, ...) PRINTF_LIKE(2, 3);

/* Counts work or bytes against the budget. False after any failure. */
bool jinja_spend(struct jinja *j, size_t amount);

/* Takes over a new value, which is NULL if memory ran out. */
json_t *jinja_keep(struct jinja *j, json_t *value);
json_t *jinja_string(struct jinja *j, struct str text);
void jinja_append(struct jinja *j, json_t *list, json_t *value);
void jinja_set(struct jinja *j, json_t *object, struct str key, json_t *value);

bool jinja_is_true(const json_t *value);
struct str jinja_text(struct jinja *j, json_t *value);

/* What a loop goes through. */
json_t *jinja_list(struct jinja *j, json_t *value);

/* value[key], which is also value.key. */
json_t *jinja_item(struct jinja *j, json_t *value, json_t *key);
json_t *jinja_slice(struct jinja *j, json_t *value, json_t *const bounds[3]);
json_t *jinja_operate(struct jinja *j, struct str symbol, json_t *left, json_t *right);

/* jinja_builtins.c. A filter and a method of the same name are one. */
json_t *jinja_filter(struct jinja *j, struct str name, json_t *value,
                     const struct jinja_arguments *a);
json_t *jinja_function(struct jinja *j, struct str name, const struct jinja_arguments *a);
bool jinja_has_function(struct str name);
bool jinja_test(struct jinja *j, struct str name, json_t *value, json_t *other);

/* The key that tells a namespace from a dict. */
#define JINJA_NAMESPACE " namespace"
