/* A chat template. */
#include "fuzz.h"
#include "text/jinja.h"

void fuzz(struct str input)
{
    struct error err = {0};
    CLEANUP(buffer) struct buffer text = {0};
    CLEANUP(json)
    json_t *variables = json_pack("{s[{ss ss}] sb sn}", "messages", "role", "user", "content", "hé",
                                  "add_generation_prompt", true, "tools");

    if (!jinja_render(input, variables, &text, &err))
        expect_explained(&err);
}
