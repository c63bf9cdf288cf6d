#include "text/normalizer.h"

#include "text/charsmap.h"

/* Steps multiply each other's growth; no real normaliser comes near this. */
enum { MAX_GROWTH = 64, MAX_INSERTION = 32 };

struct normalizer_step {
    enum { NORMAL_FORM, MAP, CHARSMAP, REPLACE, PREPEND, STRIP_LEFT, STRIP_RIGHT } kind;
    enum normal_form form;
    void (*map)(int32_t code, struct buffer *out);
    struct charsmap *charsmap;
    struct regex *pattern;
    char insertion[MAX_INSERTION + 1];
};

struct normalizer {
    struct normalizer_step steps[MAX_STEPS];
    size_t count;
};

static void lower(int32_t code, struct buffer *out)
{
    if (code == 0x130) /* the one letter whose lower case is two characters */
        buffer_add(out, STR("i\u0307"));
    else
        utf8_add(out, utf8proc_tolower(code));
}

static void drop_marks(int32_t code, struct buffer *out)
{
    if (!unicode_is_mark(code))
        utf8_add(out, code);
}

static void drop_accents(int32_t code, struct buffer *out)
{
    if (utf8proc_category(code) != UTF8PROC_CATEGORY_MN)
        utf8_add(out, code);
}

static void drop_controls(int32_t code, struct buffer *out)
{
    bool control = utf8proc_category(code) >= UTF8PROC_CATEGORY_CC || code == 0xfffd;

    if (!control || code == '\t' || code == '\n' || code == '\r')
        utf8_add(out, unicode_is_space(code) ? ' ' : code);
}

static void space_ideographs(int32_t code, struct buffer *out)
{
    static const int32_t blocks[][2] = {
        {0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},   {0x20000, 0x2a6df},
        {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf}, {0x2f800, 0x2fa1f},
    };
    bool ideograph = false;

    for (size_t i = 0; i < COUNT_OF(blocks) && code >= blocks[i][0]; i++)
        ideograph = code <= blocks[i][1];
    if (ideograph)
        buffer_add_char(out, ' ');
    utf8_add(out, code);
    if (ideograph)
        buffer_add_char(out, ' ');
}

static void step_cleanup(struct normalizer_step *step)
{
    charsmap_destroy(step->charsmap);
    regex_destroy(step->pattern);
}

/* Takes over what the step owns. */
static bool add(struct normalizer *n, struct fields *f, struct normalizer_step step)
{
    if (n->count == MAX_STEPS)
        field_reject(f, "normalizers", "has too many steps");
    if (f->ok)
        n->steps[n->count++] = step;
    else
        step_cleanup(&step);
    return f->ok;
}

static bool add_inserting(struct normalizer *n, struct fields *f, struct normalizer_step step,
                          const char *key)
{
    const char *text = field_string(f, key);

    if (strlen(text) > MAX_INSERTION)
        field_reject(f, key, "is longer than %d bytes", MAX_INSERTION);
    else
        memcpy(step.insertion, text, strlen(text));
    return add(n, f, step);
}

static bool add_bert(struct normalizer *n, struct fields *f)
{
    bool lowercase = field_bool_or(f, "lowercase", true);

    if (field_bool_or(f, "clean_text", true))
        add(n, f, (struct normalizer_step){MAP, .map = drop_controls});
    if (field_bool_or(f, "handle_chinese_chars", true))
        add(n, f, (struct normalizer_step){MAP, .map = space_ideographs});
    if (field_bool_or(f, "strip_accents", lowercase)) {
        add(n, f, (struct normalizer_step){NORMAL_FORM, .form = FORM_NFD});
        add(n, f, (struct normalizer_step){MAP, .map = drop_accents});
    }
    if (lowercase)
        add(n, f, (struct normalizer_step){MAP, .map = lower});
    return f->ok;
}

static bool add_spec(struct normalizer *n, const json_t *spec, struct error *err)
{
    static const struct {
        const char *type;
        struct normalizer_step step;
    } plain[] = {
        {"NFC", {NORMAL_FORM, .form = FORM_NFC}},   {"NFD", {NORMAL_FORM, .form = FORM_NFD}},
        {"NFKC", {NORMAL_FORM, .form = FORM_NFKC}}, {"NFKD", {NORMAL_FORM, .form = FORM_NFKD}},
        {"Lowercase", {MAP, .map = lower}},         {"StripAccents", {MAP, .map = drop_marks}},
    };
    struct fields f = fields_of(spec, "normalizer", ERR_MODEL, err);
    struct str type = str_of(field_string(&f, "type"));

    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (str_is(type, plain[i].type))
            return add(n, &f, plain[i].step);
    if (str_is(type, "Sequence")) {
        const json_t *parts = field_array(&f, "normalizers");

        for (size_t i = 0; f.ok && i < json_array_size(parts); i++)
            f.ok = add_spec(n, json_array_get(parts, i), err);
    } else if (str_is(type, "BertNormalizer")) {
        add_bert(n, &f);
    } else if (str_is(type, "Prepend")) {
        add_inserting(n, &f, (struct normalizer_step){PREPEND}, "prepend");
    } else if (str_is(type, "Replace")) {
        struct regex *pattern = regex_read(&f);

        return pattern &&
               add_inserting(n, &f, (struct normalizer_step){REPLACE, .pattern = pattern},
                             "content");
    } else if (str_is(type, "Strip")) {
        if (field_bool_or(&f, "strip_left", true))
            add(n, &f, (struct normalizer_step){STRIP_LEFT});
        if (field_bool_or(&f, "strip_right", true))
            add(n, &f, (struct normalizer_step){STRIP_RIGHT});
    } else if (str_is(type, "Precompiled")) {
        struct charsmap *map =
            charsmap_create(json_str(field_get(&f, "precompiled_charsmap")), err);

        return map && add(n, &f, (struct normalizer_step){CHARSMAP, .charsmap = map});
    } else {
        field_reject(&f, "type", "is \"%.*s\", which is not supported", STR_BRIEF(type));
    }
    return f.ok;
}

struct normalizer *normalizer_create(const json_t *spec, struct error *err)
{
    CLEANUP(normalizer) struct normalizer *n = mem_alloc(1, sizeof *n, err);

    return n && (!spec || add_spec(n, spec, err)) ? TAKE(n) : NULL;
}

void normalizer_destroy(struct normalizer *normalizer)
{
    for (size_t i = 0; normalizer && i < normalizer->count; i++)
        step_cleanup(&normalizer->steps[i]);
    mem_free(normalizer);
}

void normalizer_scratch_cleanup(struct normalizer_scratch *room)
{
    buffer_cleanup(&room->turns[0]);
    buffer_cleanup(&room->turns[1]);
    regex_scratch_cleanup(&room->searcher);
}

static bool replace(const struct normalizer_step *step, struct regex_scratch *searcher,
                    struct str text, struct buffer *out, struct error *err)
{
    struct regex_match match;

    for (size_t at = 0; at < text.length; at = match.end) {
        if (!regex_find(step->pattern, searcher, text, at, &match, err))
            return false;
        buffer_add(out, text_between(text, at, match.start));
        if (match.end > match.start)
            buffer_add(out, str_of(step->insertion));
    }
    return true;
}

static bool run_step(const struct normalizer_step *step, struct regex_scratch *searcher,
                     struct fragment in, struct buffer *out, struct error *err)
{
    struct str text = in.text;
    bool opens = in.opening != OPENS_NOTHING;

    switch (step->kind) {
    case NORMAL_FORM:
        unicode_normalize(text, step->form, out);
        break;
    case MAP:
        for (size_t at = 0; at < text.length;)
            step->map(utf8_next(text, &at), out);
        break;
    case CHARSMAP:
        charsmap_apply(step->charsmap, text, out);
        break;
    case REPLACE:
        return replace(step, searcher, text, out, err);
    case PREPEND:
        buffer_add(out, str_of(opens ? step->insertion : ""));
        buffer_add(out, text);
        break;
    case STRIP_LEFT:
        buffer_add(out, text_between(text, opens ? skip_spaces(text, 0) : 0, text.length));
        break;
    case STRIP_RIGHT:
        buffer_add(out, text_between(text, 0, skip_spaces_back(text, text.length)));
        break;
    }
    return true;
}

bool normalizer_run(const struct normalizer *normalizer, struct normalizer_scratch *room,
                    struct fragment *fragment, struct error *err)
{
    size_t most = fragment->text.length * MAX_GROWTH;

    for (size_t i = 0; i < normalizer->count && fragment->text.length > 0; i++) {
        struct buffer *out = &room->turns[i % 2];

        buffer_clear(out);
        if (!run_step(&normalizer->steps[i], &room->searcher, *fragment, out, err) ||
            !buffer_check(out, err))
            return false;
        if (out->length > most)
            return fail(err, ERR_MODEL, "the normalizer makes text over %d times as long",
                        MAX_GROWTH);
        fragment->text = buffer_str(out);
    }
    return true;
}
