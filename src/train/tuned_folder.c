#include "train/tuned_folder.h"

#include "train/safetensors_write.h"

enum { LARGEST_TOKENIZER = 256 << 20 };

static bool copy_tokenizer(const struct workspace *w, const char *from, struct error *err)
{
    for (const char *const *name = workspace_tokenizer_files; *name; name++) {
        CLEANUP(mem) char *path = mem_printf(err, "%s/%s", from, *name);
        CLEANUP(buffer) struct buffer content = {0};

        workspace_remove(w->staged, *name);
        if (!path || (file_exists(path) &&
                      !(file_read(path, LARGEST_TOKENIZER, &content, err) &&
                        workspace_write(w, w->staged, *name, buffer_str(&content), err))))
            return false;
    }
    return true;
}

/* A file that was left there would pass on its permissions, which other rows gave it. */
static bool write_anew(const struct workspace *w, const char *name, const char *text,
                       struct error *err)
{
    workspace_remove(w->staged, name);
    return workspace_write(w, w->staged, name, str_of(text), err);
}

/* Without the keys that describe the base's head, its number format or where it lay. */
static bool write_config(const struct workspace *w, json_t *base, const struct encoder *body,
                         struct error *err)
{
    static const char *const dropped[] = {"architectures", "id2label",     "label2id",
                                          "num_labels",    "problem_type", "dtype",
                                          "torch_dtype",   "_name_or_path"};
    CLEANUP(json) json_t *config = json_deep_copy(base);

    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        json_object_del(config, dropped[i]);

    bool ok = json_object_set_new(config, "vocab_size",
                                  json_integer((json_int_t)body->shape.vocabulary)) == 0 &&
              json_object_set_new(config, "dtype", json_string("float32")) == 0;
    CLEANUP(mem) char *text = ok ? json_dumps(config, JSON_INDENT(2)) : NULL;

    return text ? write_anew(w, "config.json", text, err)
                : (bool)fail(err, ERR_MEMORY, "out of memory");
}

bool tuned_folder_describe(const struct workspace *w, const struct base_model *base,
                           const struct encoder *body, const struct dataset *dataset,
                           const json_t *notes, struct error *err)
{
    CLEANUP(mem)
    struct question *questions = mem_alloc(dataset->topic_count, sizeof *questions, err);

    if (!questions)
        return false;
    for (size_t t = 0; t < dataset->topic_count; t++)
        questions[t] = dataset->topics[t].question;

    CLEANUP(mem)
    char *text = tuned_file_text(&base->reading, base->languages, questions, dataset->topic_count,
                                 notes, err);

    return text && write_anew(w, TUNED_FILE, text, err) &&
           write_config(w, base->config, body, err) &&
           copy_tokenizer(w, base->tokenizer_folder, err);
}

static const struct trained_tensor *find_trained(struct trained_tensors list, const char *name)
{
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.items[i].name, name) == 0)
            return &list.items[i];
    return NULL;
}

static struct tensor with_values(struct tensor t, const struct trained_tensor *trained)
{
    t.type_name = "F32";
    t.data = trained->values;
    t.size = trained->count * sizeof *trained->values;
    t.file = NULL;
    return t;
}

/* Each of its rows times that row's scale, in `values`. */
static struct tensor scaled_head(float *values, const struct trained_tensor *head,
                                 const float *scales)
{
    struct tensor t = {head->name, .rank = head->rank, .shape = {head->shape[0], head->shape[1]}};

    for (size_t i = 0; i < head->count; i++)
        values[i] = head->values[i] * scales[i / (head->count / head->shape[0])];
    return with_values(t, &(struct trained_tensor){.values = values, .count = head->count});
}

/* The pooler is never read, but transformers looks for it. */
static bool is_of_body(const struct tensor *t, const struct parameters *body)
{
    struct str prefix = str_of(body->prefix);

    for (const struct parameter *p = body->last; p; p = p->previous)
        if (p->tensor == t)
            return true;
    return str_starts_with(str_of(t->name), prefix) &&
           str_starts_with(str_of(t->name + prefix.length), STR("pooler."));
}

/* Whether a tensor of the base is kept; if so, `out` is as it will be written. */
static bool convert(struct tensor *out, const struct tensor *t, const struct network *net)
{
    const struct parameters *body = &trainable_encoder(net->body)->parameters;
    const struct trained_tensor *trained = find_trained(net->groups[GROUP_BODY], t->name);

    if (t->type == TENSOR_OTHER || !is_of_body(t, body))
        return false;
    *out = trained ? with_values(*t, trained) : *t;
    out->name += strlen(body->prefix);
    return true;
}

size_t tuned_folder_size(const struct network *net)
{
    const struct tensor *t;
    struct tensor kept;
    size_t bytes = net->outputs * (net->width + 1) * sizeof(float);

    for (size_t i = 0; (t = checkpoint_tensor(trainable_checkpoint(net->body), i)); i++)
        bytes += convert(&kept, t, net) ? kept.size : 0;
    return bytes;
}

bool tuned_folder_write_weights(const struct workspace *w, const struct network *net,
                                const float *sharpnesses, struct error *err)
{
    const struct checkpoint *base = trainable_checkpoint(net->body);
    CLEANUP(draft) struct draft draft = {0};
    size_t most = 0, count = 0;

    while (checkpoint_tensor(base, most))
        most++;

    CLEANUP(mem) struct tensor *tensors = mem_alloc(most + HEAD_TENSORS, sizeof *tensors, err);
    CLEANUP(mem) float *heads = mem_alloc(net->outputs, (net->width + 1) * sizeof *heads, err);

    if (!tensors || !heads)
        return false;
    tensors[count++] = scaled_head(heads, &net->heads[HEAD_BIAS], sharpnesses);
    tensors[count++] = scaled_head(heads + net->outputs, &net->heads[HEAD_WEIGHT], sharpnesses);
    for (size_t i = 0; i < most; i++)
        count += convert(&tensors[count], checkpoint_tensor(base, i), net);
    return workspace_draft(&draft, w, w->staged, "model.safetensors", err) &&
           safetensors_write(draft.stream, draft.path, tensors, count, err) &&
           draft_commit(&draft, err);
}
