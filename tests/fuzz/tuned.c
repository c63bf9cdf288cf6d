/* A tuned model's tuned.json. No question may be matched to a row that its heads lack. */
#include "fuzz.h"

#include "family/tuned_file.h"

void fuzz(struct str input)
{
    const struct question_option options[] = {{STR("tech")}, {STR("billing")}};
    struct question question = {STR("desk"), QUESTION_CHOICE, .options = options,
                                .option_count = COUNT_OF(options)};
    struct error err = {0};
    CLEANUP(json) json_t *json = json_parse(input, "input", ERR_MODEL, &err);
    CLEANUP(tuned_file) struct tuned_file file = {0};
    size_t outputs[COUNT_OF(options)];

    if (json && tuned_file_take(&file, json, "input", &err) &&
        tuned_file_match(&file, &question, outputs, &err))
        assert(outputs[0] < file.outputs && outputs[1] < file.outputs);
    else
        expect_explained(&err);
}
