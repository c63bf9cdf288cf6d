#include "family/encoder_tokenizer.h"

#include "api/dumps.h"
#include "family/config_file.h"
#include "family/sequences.h"
#include "text/scanner.h"
#include "text/unicode.h"

/* These classes take the normalizer's switches from tokenizer_config.json. */
static bool is_word_piece_class(struct fields *config, const struct encoder *body)
{
    struct str name = str_of(field_string_or(config, "tokenizer_class", ""));

    if (name.length == 0)
        return body->architecture == &encoder_bert || body->architecture == &encoder_mpnet;
    return str_starts_with(name, STR("BertTokenizer")) ||
           str_starts_with(name, STR("MPNetTokenizer"));
}

static void write_normalizer(struct buffer *out, struct fields *config)
{
    bool lower = field_bool_or(config, "do_lower_case", true);

    buffer_printf(out,
                  "{\"type\": \"BertNormalizer\", \"clean_text\": true, \"lowercase\": %s, "
                  "\"strip_accents\": %s, \"handle_chinese_chars\": %s}",
                  lower ? "true" : "false",
                  field_bool_or(config, "strip_accents", lower) ? "true" : "false",
                  field_bool_or(config, "tokenize_chinese_chars", true) ? "true" : "false");
}

static bool disagrees(const json_t *normalizer, struct fields *config)
{
    struct fields own = fields_of(normalizer, "normalizer", ERR_MODEL, config->err);
    bool lower = field_bool_or(config, "do_lower_case", true);
    bool own_lower = field_bool_or(&own, "lowercase", true);

    return own_lower != lower ||
           field_bool_or(&own, "strip_accents", own_lower) !=
               field_bool_or(config, "strip_accents", lower) ||
           field_bool_or(&own, "handle_chinese_chars", true) !=
               field_bool_or(config, "tokenize_chinese_chars", true);
}

/* Writes tokenizer.json with the config's normalizer, or nothing if its own agrees. */
static bool override_normalizer(struct buffer *out, struct str json, struct fields *config)
{
    CLEANUP(scanner)
    struct scanner s = scanner_of(json, json.length - str_without_bom(json).length, config->err);

    for (scan_open(&s, '{'); scan_more(&s, '}'); scan_skip(&s)) {
        if (!str_is(scan_key(&s), "normalizer"))
            continue;

        size_t start = s.at;
        CLEANUP(json) json_t *own = scan_value(&s);

        if (str_is(json_str(json_object_get(own, "type")), "BertNormalizer") &&
            disagrees(own, config)) {
            buffer_add(out, text_between(json, 0, start));
            write_normalizer(out, config);
            buffer_add(out, text_between(json, s.at, json.length));
        }
        break;
    }
    return s.ok || config->err->kind != ERR_MEMORY; /* tokenizer_parse() explains a bad file */
}

/* A token is named by its text, or by an object that holds it. */
static struct str special_token(struct fields *config, const char *key, const char *absent)
{
    const json_t *content = json_object_get(field_get(config, key), "content");

    return content ? json_str(content) : str_of(field_string_or(config, key, absent));
}

/* Writes the tokenizer.json that a vocab.txt stands for. A token's id is its line's number. */
static void write_word_piece(struct buffer *out, struct str vocabulary, struct fields *config)
{
    static const char *const specials[][2] = {{"unk_token", "[UNK]"},
                                              {"cls_token", "[CLS]"},
                                              {"sep_token", "[SEP]"},
                                              {"pad_token", "[PAD]"},
                                              {"mask_token", "[MASK]"}};

    buffer_add(out, STR("{\"pre_tokenizer\": {\"type\": \"BertPreTokenizer\"}, \"normalizer\": "));
    write_normalizer(out, config);
    buffer_add(out, STR(", \"model\": {\"type\": \"WordPiece\", \"unk_token\": "));
    dumps_string(out, special_token(config, "unk_token", "[UNK]"));
    buffer_add(out, STR(", \"vocab\": {"));

    size_t ids[COUNT_OF(specials)] = {0}, id = 0; /* one more than each id; 0 if it is absent */

    for (size_t at = 0, end; at < vocabulary.length; at = end + 1, id++) {
        const char *newline = memchr(vocabulary.data + at, '\n', vocabulary.length - at);

        end = newline ? (size_t)(newline - vocabulary.data) : vocabulary.length;

        struct str piece = text_between(vocabulary, at, end);

        piece.length -= str_ends_with(piece, STR("\r"));
        buffer_add(out, id > 0 ? STR(",") : STR(""));
        dumps_string(out, piece);
        buffer_printf(out, ":%zu", id);
        for (size_t i = 0; i < COUNT_OF(specials); i++)
            if (str_equal(piece, special_token(config, specials[i][0], specials[i][1])))
                ids[i] = id + 1;
    }
    buffer_add(out, STR("}}, \"added_tokens\": ["));
    for (size_t i = 0, written = 0; i < COUNT_OF(specials); i++) {
        if (ids[i] == 0)
            continue;
        buffer_printf(out, "%s{\"special\": true, \"id\": %zu, \"content\": ", written++ ? "," : "",
                      ids[i] - 1);
        dumps_string(out, special_token(config, specials[i][0], specials[i][1]));
        buffer_add_char(out, '}');
    }
    buffer_add(out, STR("]}"));
}

static struct tokenizer *from_vocabulary(const char *folder, struct fields *config)
{
    CLEANUP(buffer) struct buffer lines = {0}, json = {0};
    CLEANUP(config_file)
    struct config_file added =
        config_file_read(folder, "added_tokens.json", FILE_OPTIONAL, config->err);

    if (!added.fields.ok || !config_file_read_text(folder, "vocab.txt", &lines, config->err))
        return NULL;
    if (lines.length == 0)
        return fail(config->err, ERR_MODEL, "%s has neither tokenizer.json nor vocab.txt", folder);
    if (json_object_size(added.json) > 0)
        return fail(config->err, ERR_MODEL, "%s is supported only beside a tokenizer.json",
                    added.path);
    if (!utf8_is_valid(buffer_str(&lines)))
        return fail(config->err, ERR_MODEL, "%s/vocab.txt is not UTF-8", folder);
    write_word_piece(&json, str_without_bom(buffer_str(&lines)), config);
    if (!config->ok || !buffer_check(&json, config->err))
        return NULL;
    return tokenizer_parse(buffer_str(&json), "vocab.txt", config->err);
}

static struct tokenizer *load_word_piece(const char *folder, struct fields *config,
                                         bool *overridden)
{
    CLEANUP(buffer) struct buffer json = {0}, changed = {0};
    CLEANUP(mem) char *path = mem_printf(config->err, "%s/tokenizer.json", folder);

    if (!path || !config_file_read_text(folder, "tokenizer.json", &json, config->err))
        return NULL;
    if (json.length == 0)
        return from_vocabulary(folder, config);
    if (config->object && !override_normalizer(&changed, buffer_str(&json), config))
        return NULL;
    if (!config->ok || !buffer_check(&changed, config->err))
        return NULL;
    *overridden = changed.length > 0;
    return tokenizer_parse(buffer_str(*overridden ? &changed : &json), path, config->err);
}

static int32_t find_special(const struct tokenizer *tokenizer, struct fields *config,
                            const char *key, const char *absent)
{
    struct str text = special_token(config, key, absent);
    int32_t id = tokenizer_find(tokenizer, text);

    if (id < 0)
        field_reject(config, key, "is \"%.*s\", which the vocabulary lacks", STR_BRIEF(text));
    return id;
}

bool encoder_tokenizer_load(struct model *model, const char *folder, const struct encoder *body,
                            struct encoder_tokens *out, struct error *err)
{
    CLEANUP(config_file)
    struct config_file file = config_file_read(folder, "tokenizer_config.json", FILE_OPTIONAL, err);
    struct fields *config = &file.fields;
    bool word_piece = is_word_piece_class(config, body);

    if (!config->ok)
        return false;
    model->tokenizer = word_piece ? load_word_piece(folder, config, &out->overridden)
                                  : tokenizer_load(folder, err);
    if (!model->tokenizer)
        return false;

    /* MPNet's vocabulary has BERT's tokens too. */
    bool is_bert =
        body->architecture != &encoder_mpnet && tokenizer_find(model->tokenizer, STR("[CLS]")) >= 0;

    out->cls = find_special(model->tokenizer, config, "cls_token", is_bert ? "[CLS]" : "<s>");
    out->sep = find_special(model->tokenizer, config, "sep_token", is_bert ? "[SEP]" : "</s>");
    out->is_roberta = out->cls == tokenizer_find(model->tokenizer, STR("<s>"));
    return config->ok && sequences_check_vocabulary(model->tokenizer, body->shape.vocabulary, err);
}
