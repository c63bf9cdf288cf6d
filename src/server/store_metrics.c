#include "server/store_metrics.h"

#include "store/labels.h"
#include "store/upkeep.h"

#include <inttypes.h>
#include <xxhash.h>

enum { MAX_SERIES = 1024, SLOTS = 2 * MAX_SERIES, NAME_BYTES = 64 };

struct option_counts {
    char question[NAME_BYTES + 1], option[NAME_BYTES + 1]; /* no question: a free slot */
    uint64_t confident, review;
};

struct store_metrics {
    atomic_uint_fast64_t decisions[WRITE_OUTCOMES], labels[2];
    pthread_mutex_t lock;
    struct option_counts slots[SLOTS], others;
    size_t series;
};

struct store_metrics *store_metrics_create(struct error *err)
{
    struct store_metrics *m = mem_alloc(1, sizeof *m, err);

    if (m) {
        pthread_mutex_init(&m->lock, NULL);
        m->others = (struct option_counts){"(other)", "(other)"};
    }
    return m;
}

void store_metrics_destroy(struct store_metrics *m)
{
    if (m)
        pthread_mutex_destroy(&m->lock);
    mem_free(m);
}

void store_metrics_count_decisions(struct store_metrics *m, enum write_outcome outcome,
                                   size_t count)
{
    m->decisions[outcome] += count;
}

void store_metrics_count_labels(struct store_metrics *m, bool by_model, size_t count)
{
    m->labels[by_model] += count;
}

/* Cut between two characters, and with nothing that needs escaping. */
static void copy_label(char out[NAME_BYTES + 1], struct str name)
{
    size_t length = name.length < NAME_BYTES ? name.length : NAME_BYTES;

    while (length < name.length && (name.data[length] & 0xc0) == 0x80)
        length--;
    memcpy(out, name.data, length);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)out[i] < ' ' || out[i] == '"' || out[i] == '\\')
            out[i] = '_';
}

static struct option_counts *counts_for(struct store_metrics *m, struct str question,
                                        struct str option)
{
    struct option_counts wanted = {0};

    copy_label(wanted.question, question);
    copy_label(wanted.option, option);
    if (strcmp(wanted.question, m->others.question) == 0)
        return &m->others;
    for (size_t i = XXH3_64bits(&wanted, offsetof(struct option_counts, option) + NAME_BYTES);;
         i++) {
        struct option_counts *slot = &m->slots[i % SLOTS];

        if (!slot->question[0] && m->series == MAX_SERIES)
            return &m->others;
        if (!slot->question[0]) {
            *slot = wanted;
            m->series++;
        }
        if (strcmp(slot->question, wanted.question) == 0 &&
            strcmp(slot->option, wanted.option) == 0)
            return slot;
    }
}

void store_metrics_count_answers(struct store_metrics *m, const struct reply *reply)
{
    pthread_mutex_lock(&m->lock);
    for (const struct answer *a = reply->answers; a < reply->answers + reply->answer_count; a++) {
        const struct question *q = a->question;
        struct option_counts *counts = counts_for(
            m, q->id, q->options[answer_top_option(a->probabilities, q->option_count)].name);

        ++*(a->reasons ? &counts->review : &counts->confident);
    }
    pthread_mutex_unlock(&m->lock);
}

static void describe(struct buffer *out, const char *type, const char *name, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_option(struct buffer *out, const struct option_counts *c)
{
    for (int review = 0; review < 2 && c->confident + c->review > 0; review++)
        buffer_printf(out,
                      "umpire_question_answers_total{question=\"%s\",option=\"%s\",verdict=\"%s\"} "
                      "%" PRIu64 "\n",
                      c->question, c->option, review ? "review" : "confident",
                      review ? c->review : c->confident);
}

void store_metrics_write(struct buffer *out, const struct server *server, bool shows_names)
{
    struct store_metrics *m = server->store_metrics;
    size_t waiting;
    bool answers = store_upkeep_count_waiting(server->upkeep, &waiting);

    describe(out, "gauge", "umpire_store_up", "1 while the store answers and takes decisions.");
    buffer_printf(out, "umpire_store_up %d\n", answers && store_writer_is_up(server->writer));
    describe(out, "gauge", "umpire_review_queue_items", "Items that wait for a label.");
    if (answers)
        buffer_printf(out, "umpire_review_queue_items %zu\n", waiting);
    describe(out, "counter", "umpire_store_decisions_total",
             "Decisions, by whether they were stored.");
    for (size_t i = 0; i < WRITE_OUTCOMES; i++)
        buffer_printf(out, "umpire_store_decisions_total{outcome=\"%s\"} %" PRIuFAST64 "\n",
                      write_outcome_names[i], m->decisions[i]);
    describe(out, "counter", "umpire_labels_total", "Labels that feedback gave.");
    for (size_t i = 0; label_source_names[i]; i++)
        buffer_printf(out, "umpire_labels_total{source=\"%s\"} %" PRIuFAST64 "\n",
                      label_source_names[i], m->labels[i]);
    if (!shows_names)
        return;
    describe(out, "counter", "umpire_question_answers_total",
             "Answers, by their likeliest option.");
    pthread_mutex_lock(&m->lock);
    for (size_t i = 0; i < SLOTS; i++)
        write_option(out, &m->slots[i]);
    write_option(out, &m->others);
    pthread_mutex_unlock(&m->lock);
}
