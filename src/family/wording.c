#include "family/wording.h"

void wording_write_name(struct buffer *out, struct str name)
{
    for (size_t i = 0; i < name.length; i++)
        buffer_add_char(out, (char)(name.data[i] == '_' ? ' ' : name.data[i]));
}

void wording_write_option(struct buffer *out, const struct question *question, size_t index,
                          void (*write_content)(struct buffer *out, const struct content *content))
{
    const struct question_option *option = &question->options[index];
    bool described = option->description.text.length > 0;

    if (!described || question->type == QUESTION_CHOICE) {
        wording_write_name(out, option->name);
        buffer_add(out, described ? STR(": ") : STR(""));
    }
    write_content(out, &option->description);
}
