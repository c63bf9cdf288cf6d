/* A user's file, read as `batch` reads it, in UTF-8 and UTF-16, then as labelled rows, then as a
 * replay. */
#include "fuzz.h"

#include "api/jev.h"
#include "rows/dataset.h"

enum use { STATES, CONVERTED, LABELS, REPLAY, USE_COUNT };

static bool read_states(struct rows *rows, struct error *err)
{
    CLEANUP(row) struct row row = {0};
    enum read_status status;

    while ((status = rows_next(rows, &row, err)) == READ_OK || status == READ_BAD) {
        assert(row.record && row.line > 0);
        assert(json_array_size(row.record) == json_array_size(rows_header(rows)));
        if (status == READ_BAD)
            expect_explained(err);
        else
            assert(row.state);
    }
    return status == READ_END;
}

static bool read_labels(struct dataset *dataset, struct rows *rows, struct parsed *asked,
                        struct error *err)
{
    bool parsed = request_parse(
        asked,
        STR("{\"model\": \"m\", \"state\": \"\", \"questions\": {"
            "\"desk\": {\"type\": \"choice\", \"criteria\": {\"billing\": null, \"tech\": null}},"
            "\"stars\": {\"type\": \"score\", \"criteria\": [\"low\", \"high\"]},"
            "\"spam\": {\"type\": \"noul\", \"instructions\": \"Spam?\"}}}"),
        err);

    assert(parsed);
    return dataset_read(dataset, &asked->request, rows, &(struct dataset_options){0}, err);
}

static void read_as(enum use use, FILE *stream)
{
    struct error err = {0};
    struct row_options options = {.encoding = use == CONVERTED ? "utf-16" : NULL,
                                  .stateless = use == REPLAY};
    CLEANUP(parsed) struct parsed asked = {0};
    CLEANUP(rows) struct rows *rows = rows_open_stream(stream, "input", &options, &err);
    CLEANUP(dataset) struct dataset dataset = {0};

    if (!rows || !(use <= CONVERTED ? read_states(rows, &err)
                   : use == LABELS  ? read_labels(&dataset, rows, &asked, &err)
                                    : dataset_replay(&dataset, rows, &err)))
        expect_explained(&err);
}

void fuzz(struct str input)
{
    FILE *stream = input.length > 0 ? fmemopen((void *)input.data, input.length, "r") : NULL;

    if (!stream)
        return;
    for (enum use use = 0; use < USE_COUNT; use++) {
        rewind(stream);
        read_as(use, stream);
    }
    fclose(stream);
}
