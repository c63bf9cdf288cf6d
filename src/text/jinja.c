/* Statements and expressions are run as they are read. With `live` false they are only read. */
#include "text/jinja.h"

#include "base/mem.h"
#include "text/jinja_state.h"
#include "text/unicode.h"

enum { BUDGET = 32 << 20, MAX_DEPTH = 64 };

struct jinja_scope {
    json_t *variables;
    struct jinja_scope *outer;
};

static json_t *expression(struct jinja *j, bool live);
static struct str block(struct jinja *j, bool live);

static struct jinja_token peek(const struct jinja *j, size_t ahead)
{
    bool there = j->ok && j->at + ahead < j->token_count;

    return there ? j->tokens[j->at + ahead] : (struct jinja_token){JINJA_END};
}

static struct jinja_token take(struct jinja *j)
{
    struct jinja_token token = peek(j, 0);

    j->at += jinja_spend(j, 8 + token.text.length) && token.kind != JINJA_END;
    return token;
}

static bool sees(const struct jinja *j, size_t ahead, const char *word)
{
    return peek(j, ahead).kind == JINJA_WORD && str_is(peek(j, ahead).text, word);
}

static bool accept_word(struct jinja *j, const char *word)
{
    return sees(j, 0, word) && take(j).kind == JINJA_WORD;
}

static json_t *unexpected(struct jinja *j)
{
    return jinja_fail(j, "\"%.*s\" is not supported where it stands", STR_BRIEF(peek(j, 0).text));
}

static void expect(struct jinja *j, const char *word)
{
    if (!accept_word(j, word))
        unexpected(j);
}

static struct str take_name(struct jinja *j)
{
    if (peek(j, 0).kind != JINJA_WORD)
        unexpected(j);
    return j->ok ? take(j).text : STR("");
}

/* A tag that is not run may hold anything. */
static void close_tag(struct jinja *j, bool live)
{
    if (live && peek(j, 0).kind != JINJA_CLOSE)
        unexpected(j);
    while (j->ok && take(j).kind != JINJA_CLOSE && j->at < j->token_count)
        continue;
}

/* Before each item of a list that `closing` ends. */
static bool has_more(struct jinja *j, const char *closing, bool first)
{
    if (!first && !sees(j, 0, closing))
        expect(j, ",");
    return !accept_word(j, closing) && j->ok;
}

static void descend(struct jinja *j)
{
    if (++j->depth > MAX_DEPTH)
        jinja_fail(j, "it is nested too deeply");
}

static void read_arguments(struct jinja *j, struct jinja_arguments *a, bool live)
{
    for (a->count = 0; has_more(j, ")", a->count == 0); a->count++) {
        if (a->count == JINJA_MAX_ARGUMENTS) {
            jinja_fail(j, "a call has too many arguments");
            return;
        }
        a->names[a->count] = sees(j, 1, "=") ? take_name(j) : STR("");
        if (a->names[a->count].length > 0)
            take(j);
        a->values[a->count] = expression(j, live);
    }
}

/* Runs a block, and gives its text instead of writing it. */
static json_t *capture(struct jinja *j, bool live)
{
    CLEANUP(buffer) struct buffer text = {0};
    struct buffer *outer = j->out;

    j->out = &text;
    block(j, live);
    j->out = outer;
    j->ok = j->ok && buffer_check(&text, j->err);
    return jinja_string(j, buffer_str(&text));
}

static json_t *call_macro(struct jinja *j, size_t start, const struct jinja_arguments *a)
{
    struct jinja_scope scope = {jinja_keep(j, json_object()), j->top_scope}, *caller = j->scope;
    size_t back = j->at;

    j->scope = &scope;
    j->at = start;
    expect(j, "(");
    for (size_t index = 0; has_more(j, ")", index == 0); index++) {
        struct str name = take_name(j);
        json_t *value = accept_word(j, "=") ? expression(j, true) : j->undefined;

        for (size_t i = 0; i < a->count; i++)
            if (a->names[i].length > 0 ? str_equal(a->names[i], name) : i == index)
                value = a->values[i];
        jinja_set(j, scope.variables, name, value);
    }
    close_tag(j, true);

    json_t *text = capture(j, true);

    j->scope = caller;
    j->at = back;
    return text;
}

static json_t *variable(struct jinja *j, struct str name)
{
    if (str_is(name, "true") || str_is(name, "True"))
        return json_true();
    if (str_is(name, "false") || str_is(name, "False"))
        return json_false();
    if (str_is(name, "none") || str_is(name, "None"))
        return json_null();
    for (const struct jinja_scope *s = j->scope; s; s = s->outer)
        if (json_object_getn(s->variables, name.data, name.length))
            return json_object_getn(s->variables, name.data, name.length);
    return jinja_has_function(name) ? json_true() : j->undefined;
}

static json_t *list_literal(struct jinja *j, const char *closing, bool live)
{
    json_t *list = jinja_keep(j, json_array());

    for (bool first = true; has_more(j, closing, first); first = false)
        jinja_append(j, list, expression(j, live));

    /* (a) is a, and (a,) a list. */
    bool grouped = j->ok && *closing == ')' && json_array_size(list) == 1 &&
                   !str_is(j->tokens[j->at - 2].text, ",");

    return grouped ? json_array_get(list, 0) : list;
}

static json_t *dict_literal(struct jinja *j, bool live)
{
    json_t *dict = jinja_keep(j, json_object());

    for (bool first = true; has_more(j, "}", first); first = false) {
        json_t *key = expression(j, live);

        expect(j, ":");
        if (live && !json_is_string(key))
            jinja_fail(j, "a key that is no string is not supported");
        jinja_set(j, dict, json_str(key), expression(j, live));
    }
    return dict;
}

static json_t *primary(struct jinja *j, bool live)
{
    if (peek(j, 0).kind == JINJA_LITERAL) {
        json_t *value = take(j).value;

        while (json_is_string(peek(j, 0).value))
            value = jinja_operate(j, STR("+"), value, take(j).value);
        return value;
    }
    if (accept_word(j, "("))
        return list_literal(j, ")", live);
    if (accept_word(j, "["))
        return list_literal(j, "]", live);
    if (accept_word(j, "{"))
        return dict_literal(j, live);

    struct str text = peek(j, 0).text;

    if (text.length == 0 || !(unicode_is_letter((unsigned char)*text.data) || *text.data == '_'))
        return unexpected(j);

    struct str name = take_name(j);
    const json_t *macro = json_object_getn(j->macros, name.data, name.length);
    struct jinja_arguments a;

    if (!accept_word(j, "("))
        return variable(j, name);
    read_arguments(j, &a, live);
    if (!live || !j->ok)
        return j->undefined;
    return macro ? call_macro(j, (size_t)json_integer_value(macro), &a)
                 : jinja_function(j, name, &a);
}

static json_t *subscript(struct jinja *j, json_t *value, bool live)
{
    json_t *bounds[3] = {j->undefined, j->undefined, j->undefined};
    size_t count = 0;

    do {
        if (!sees(j, 0, ":") && !sees(j, 0, "]"))
            bounds[count] = expression(j, live);
    } while (++count < COUNT_OF(bounds) && accept_word(j, ":"));
    expect(j, "]");
    if (!live)
        return value;
    return count == 1 ? jinja_item(j, value, bounds[0]) : jinja_slice(j, value, bounds);
}

/* After "." or "|". */
static json_t *member(struct jinja *j, json_t *value, bool is_filter, bool live)
{
    struct str name = take_name(j);
    struct jinja_arguments a = {0};
    bool called = accept_word(j, "(");

    if (called)
        read_arguments(j, &a, live);
    if (!live)
        return value;
    if (called || is_filter)
        return jinja_filter(j, name, value, &a);
    return jinja_item(j, value, jinja_string(j, name));
}

static json_t *test(struct jinja *j, json_t *value, bool live)
{
    bool negated = accept_word(j, "not");
    struct str name = take_name(j);
    bool has_other = sees(j, 0, "(") || peek(j, 0).kind == JINJA_LITERAL;
    json_t *other = has_other ? primary(j, live) : j->undefined;

    return json_boolean(live && jinja_test(j, name, value, other) != negated);
}

static json_t *operand(struct jinja *j, bool live)
{
    bool negated = accept_word(j, "-");
    json_t *value = primary(j, live);

    while (sees(j, 0, "[") || sees(j, 0, "."))
        value =
            str_is(take(j).text, "[") ? subscript(j, value, live) : member(j, value, false, live);
    if (negated && live)
        value = jinja_operate(j, STR("-"), json_false(), value);
    while (sees(j, 0, "|") || sees(j, 0, "is"))
        value = str_is(take(j).text, "|") ? member(j, value, true, live) : test(j, value, live);
    return value;
}

enum precedence { OR = 1, AND, NOT, COMPARISON, SUM, CONCATENATION, PRODUCT };

/* Of the operator that comes next; 0 if none does. */
static int next_precedence(const struct jinja *j)
{
    static const struct {
        const char *symbol;
        enum precedence precedence;
    } operators[] = {
        {"or", OR},         {"and", AND},       {"==", COMPARISON}, {"!=", COMPARISON},
        {"<", COMPARISON},  {"<=", COMPARISON}, {">", COMPARISON},  {">=", COMPARISON},
        {"in", COMPARISON}, {"+", SUM},         {"-", SUM},         {"~", CONCATENATION},
        {"*", PRODUCT},     {"//", PRODUCT},    {"%", PRODUCT},
    };

    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (sees(j, 0, operators[i].symbol))
            return (int)operators[i].precedence;
    return sees(j, 0, "not") && sees(j, 1, "in") ? COMPARISON : 0;
}

static json_t *operation(struct jinja *j, int least, bool live)
{
    json_t *left;

    descend(j);
    if (accept_word(j, "not"))
        left = json_boolean(!jinja_is_true(operation(j, NOT, live)));
    else
        left = operand(j, live);
    for (int level; (level = next_precedence(j)) >= least;) {
        bool negated = accept_word(j, "not");
        struct str symbol = take(j).text;
        bool needed = live && (level > AND || jinja_is_true(left) == (level == AND));
        json_t *right = operation(j, level + 1, needed);

        if (needed)
            left = level > AND ? jinja_operate(j, symbol, left, right) : right;
        if (negated)
            left = json_boolean(!jinja_is_true(left));
        if (needed && level == COMPARISON && next_precedence(j) == COMPARISON)
            unexpected(j); /* Python would chain them */
    }
    j->depth--;
    return left;
}

/* In `a if b else c`, a is read once to find b, and again if it is needed. */
static json_t *expression(struct jinja *j, bool live)
{
    size_t start = j->at;
    json_t *value = operation(j, OR, false);
    bool holds = true;

    descend(j);
    if (accept_word(j, "if")) {
        holds = jinja_is_true(operation(j, OR, live));
        value = accept_word(j, "else") ? expression(j, live && !holds) : j->undefined;
    }
    j->depth--;
    if (live && holds) {
        size_t end = j->at;

        j->at = start;
        value = operation(j, OR, true);
        j->at = end;
    }
    return value;
}

static void end_block(struct jinja *j, struct str found, const char *expected)
{
    if (!str_is(found, expected))
        jinja_fail(j, "it lacks an \"%s\"", expected);
    close_tag(j, false);
}

static void run_if(struct jinja *j, bool live)
{
    struct str word = STR("elif");

    while (str_is(word, "elif") || str_is(word, "else")) {
        bool holds = live && (str_is(word, "else") || jinja_is_true(expression(j, true)));

        close_tag(j, live);
        word = block(j, holds);
        live = live && !holds;
    }
    end_block(j, word, "endif");
}

static json_t *loop_variable(struct jinja *j, json_t *list, size_t index)
{
    json_int_t i = (json_int_t)index, count = (json_int_t)json_array_size(list);

    return jinja_keep(j, json_pack("{sI sI sI sI sI sb sb sO* sO*}", "index0", i, "index", i + 1,
                                   "revindex0", count - i - 1, "revindex", count - i, "length",
                                   count, "first", i == 0, "last", i + 1 == count, "previtem",
                                   json_array_get(list, index - 1), "nextitem",
                                   json_array_get(list, index + 1)));
}

/* For `for name in list if ...`, the items that pass. */
static json_t *passing_items(struct jinja *j, struct str name, json_t *list)
{
    json_t *passing = jinja_keep(j, json_array());
    size_t start = j->at;

    expression(j, false);
    for (size_t i = 0; j->ok && i < json_array_size(list); i++) {
        j->at = start;
        jinja_set(j, j->scope->variables, name, json_array_get(list, i));
        if (jinja_is_true(expression(j, true)))
            jinja_append(j, passing, json_array_get(list, i));
    }
    return passing;
}

static void run_for(struct jinja *j, bool live)
{
    struct jinja_scope scope = {jinja_keep(j, json_object()), j->scope};
    struct str name = take_name(j);
    json_t *list = NULL;

    j->scope = &scope;
    if (live) {
        expect(j, "in");
        list = jinja_list(j, operation(j, OR, true));
        list = accept_word(j, "if") ? passing_items(j, name, list) : list;
    }
    close_tag(j, live);

    size_t body = j->at;

    for (size_t i = 0; j->ok && i < json_array_size(list); i++) {
        scope.variables = jinja_keep(j, json_object());
        jinja_set(j, scope.variables, name, json_array_get(list, i));
        jinja_set(j, scope.variables, STR("loop"), loop_variable(j, list, i));
        block(j, true);
        j->at = body;

        bool breaks = j->flow == JINJA_BREAK;

        j->flow = JINJA_GO_ON;
        if (breaks)
            break;
    }

    struct str word = block(j, false);

    if (str_is(word, "else")) {
        close_tag(j, false);
        word = block(j, live && json_array_size(list) == 0);
    }
    j->scope = scope.outer;
    end_block(j, word, "endfor");
}

static void run_set(struct jinja *j, bool live)
{
    struct str name = take_name(j);
    json_t *holder = j->scope->variables, *value = NULL;

    if (accept_word(j, ".")) {
        holder = variable(j, name);
        if (live && !json_object_get(holder, JINJA_NAMESPACE))
            jinja_fail(j, "\"%.*s\" is no namespace", STR_BRIEF(name));
        name = take_name(j);
    }
    if (peek(j, 0).kind == JINJA_CLOSE) {
        take(j);
        value = capture(j, live);
    } else if (live) {
        expect(j, "=");
        value = expression(j, true);
    }
    close_tag(j, live);
    if (live)
        jinja_set(j, holder, name, value);
}

static void run_statement(struct jinja *j, struct str word, bool live)
{
    if (str_is(word, "if")) {
        run_if(j, live);
    } else if (str_is(word, "for")) {
        run_for(j, live);
    } else if (str_is(word, "set")) {
        run_set(j, live);
    } else if (str_is(word, "macro")) {
        struct str name = take_name(j);

        if (live)
            jinja_set(j, j->macros, name, jinja_keep(j, json_integer((json_int_t)j->at)));
        close_tag(j, false);
        end_block(j, block(j, false), "endmacro");
    } else if (str_is(word, "generation")) { /* transformers' mark for what is trained on */
        close_tag(j, live);
        end_block(j, block(j, live), "endgeneration");
    } else if (str_is(word, "break") || str_is(word, "continue")) {
        close_tag(j, live);
        if (live)
            j->flow = str_is(word, "break") ? JINJA_BREAK : JINJA_CONTINUE;
    } else {
        jinja_fail(j, "the statement \"%.*s\" is not supported", STR_BRIEF(word));
    }
}

static void write_text(struct jinja *j, struct str text)
{
    if (jinja_spend(j, text.length))
        buffer_add(j->out, text);
}

/* Runs up to a statement that ends a block, and gives its first word; empty at the template's end.
 */
static struct str block(struct jinja *j, bool live)
{
    struct str ending = STR("");

    descend(j);
    while (ending.length == 0 && peek(j, 0).kind != JINJA_END) {
        struct jinja_token token = take(j);

        live = live && j->flow == JINJA_GO_ON;
        if (token.kind == JINJA_STATEMENT) {
            struct str word = take_name(j);

            if (str_starts_with(word, STR("end")) || str_is(word, "elif") || str_is(word, "else"))
                ending = word;
            else
                run_statement(j, word, live);
        } else if (token.kind == JINJA_PRINT) {
            write_text(j, live ? jinja_text(j, expression(j, true)) : STR(""));
            close_tag(j, live);
        } else if (live) {
            write_text(j, token.text);
        }
    }
    j->depth--;
    return ending;
}

/* Emptied first, since values can hold each other in a circle or in a very long chain. */
static void jinja_cleanup(struct jinja *j)
{
    for (size_t i = 0; i < json_array_size(j->values); i++) {
        json_array_clear(json_array_get(j->values, i));
        json_object_clear(json_array_get(j->values, i));
    }
    json_decref(j->values);
    json_decref(j->undefined);
    mem_free(j->tokens);
}

bool jinja_render(struct str template, const json_t *variables, struct buffer *out,
                  struct error *err)
{
    CLEANUP(buffer) struct buffer source = {0};
    CLEANUP(jinja)
    struct jinja j = {.values = json_array(),
                      .undefined = json_real(0),
                      .out = out,
                      .budget = BUDGET,
                      .err = err,
                      .ok = true};

    if (!j.values || !j.undefined)
        return fail(err, ERR_MEMORY, "out of memory");
    if (!utf8_is_valid(template))
        return fail(err, ERR_MODEL, "it is not UTF-8");
    for (size_t i = 0; i < template.length; i++) /* every kind of line end reads as \n */
        if (!str_starts_with(text_between(template, i, template.length), STR("\r\n")))
            buffer_add_char(&source, (char)(template.data[i] == '\r' ? '\n' : template.data[i]));
    j.ok = buffer_check(&source, err);

    struct jinja_scope given = {(json_t *)variables}, top = {jinja_keep(&j, json_object()), &given};

    j.scope = j.top_scope = &top;
    j.macros = jinja_keep(&j, json_object());
    jinja_tokenize(&j, buffer_str(&source));

    struct str stray = block(&j, true);

    if (stray.length > 0)
        jinja_fail(&j, "\"%.*s\" ends nothing", STR_BRIEF(stray));
    return j.ok && buffer_check(out, err);
}
