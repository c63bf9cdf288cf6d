#include "server/files.h"

#include "api/dumps.h"
#include "base/embedded.h"

static const struct embedded *find_file(const char *path)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";
    else if (strcmp(path, "/review") == 0)
        path = "/review.html";
    return path[0] == '/' ? embedded_find(embedded_web, path + 1) : NULL;
}

bool files_have(const char *path)
{
    return find_file(path);
}

static const char *content_type_of(const char *name)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".json", "application/json"},
        {".svg", "image/svg+xml"},
    };

    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (str_ends_with(str_of(name), str_of(types[i][0])))
            return types[i][1];
    return "application/octet-stream";
}

static json_t *parse_file(const char *name, struct error *err)
{
    return json_parse(embedded_find(embedded_web, name)->content, name, ERR_INPUT, err);
}

/* Copies JSON text, with each reference to a schema's $defs pointed at the components instead. */
static void write_relinked(struct buffer *out, const char *text)
{
    const char *const defs = "#/$defs/";

    for (const char *found; (found = strstr(text, defs)); text = found + strlen(defs)) {
        const char *start = found;

        while (start[-1] != '"')
            start--;
        buffer_add(out, (struct str){text, (size_t)(start - text)});
        buffer_add(out, STR("#/components/schemas/"));
    }
    buffer_add(out, str_of(text));
}

/* The source refers to the schemas' files, but many tools want one document. */
static bool write_openapi(struct buffer *out, struct error *err)
{
    static const char *const parts[] = {"request.schema.json", "reply.schema.json",
                                        "review.schema.json"};
    CLEANUP(json) json_t *document = parse_file("openapi.json", err);
    CLEANUP(buffer) struct buffer text = {0};
    json_t *schemas = json_object_get(json_object_get(document, "components"), "schemas");

    if (!document)
        return false;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        CLEANUP(json) json_t *part = parse_file(parts[i], err);

        if (!part || json_object_update(schemas, json_object_get(part, "$defs")) != 0)
            return fail(err, ERR_MEMORY, "out of memory");
    }
    dumps_value(&text, document);
    write_relinked(out, buffer_str(&text).data);
    return buffer_check(&text, err);
}

void files_answer(struct http_exchange *x)
{
    const struct embedded *file = find_file(x->head.path);
    struct error err;

    if (strcmp(file->name, "openapi.json") != 0) {
        buffer_add(&x->reply, file->content);
    } else if (!write_openapi(&x->reply, &err)) {
        exchange_fail(x, NULL, &err);
        return;
    }
    exchange_reply(x, STATUS_OK, content_type_of(file->name));
}
