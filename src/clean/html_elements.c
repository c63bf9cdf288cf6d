#include "clean/html_elements.h"

#include "base/mem.h"
#include "clean/ascii.h"

#include <stdlib.h>

/* In the order of their names. */
static const struct html_element {
    char name[12];
    enum html_layout layout;
} elements[] = {
    {"a", HTML_INLINE},         {"abbr", HTML_INLINE},
    {"acronym", HTML_INLINE},   {"address", HTML_BLOCK},
    {"area", HTML_EMPTY},       {"article", HTML_BLOCK},
    {"aside", HTML_BLOCK},      {"audio", HTML_INLINE},
    {"b", HTML_INLINE},         {"base", HTML_EMPTY},
    {"bdi", HTML_INLINE},       {"bdo", HTML_INLINE},
    {"big", HTML_INLINE},       {"blockquote", HTML_PARAGRAPH},
    {"body", HTML_BLOCK},       {"br", HTML_BREAK},
    {"button", HTML_INLINE},    {"canvas", HTML_INLINE},
    {"caption", HTML_BLOCK},    {"center", HTML_BLOCK},
    {"cite", HTML_INLINE},      {"code", HTML_INLINE},
    {"col", HTML_EMPTY},        {"colgroup", HTML_INLINE},
    {"data", HTML_INLINE},      {"datalist", HTML_UNSHOWN},
    {"dd", HTML_BLOCK},         {"del", HTML_INLINE},
    {"details", HTML_BLOCK},    {"dfn", HTML_INLINE},
    {"dialog", HTML_BLOCK},     {"div", HTML_BLOCK},
    {"dl", HTML_BLOCK},         {"dt", HTML_BLOCK},
    {"em", HTML_INLINE},        {"embed", HTML_EMPTY},
    {"fieldset", HTML_BLOCK},   {"figcaption", HTML_BLOCK},
    {"figure", HTML_BLOCK},     {"font", HTML_INLINE},
    {"footer", HTML_BLOCK},     {"form", HTML_BLOCK},
    {"h1", HTML_PARAGRAPH},     {"h2", HTML_PARAGRAPH},
    {"h3", HTML_PARAGRAPH},     {"h4", HTML_PARAGRAPH},
    {"h5", HTML_PARAGRAPH},     {"h6", HTML_PARAGRAPH},
    {"head", HTML_INLINE},      {"header", HTML_BLOCK},
    {"hr", HTML_RULE},          {"html", HTML_BLOCK},
    {"i", HTML_INLINE},         {"iframe", HTML_UNSHOWN},
    {"img", HTML_IMAGE},        {"input", HTML_EMPTY},
    {"ins", HTML_INLINE},       {"kbd", HTML_INLINE},
    {"label", HTML_INLINE},     {"legend", HTML_BLOCK},
    {"li", HTML_ITEM},          {"link", HTML_EMPTY},
    {"main", HTML_BLOCK},       {"map", HTML_INLINE},
    {"mark", HTML_INLINE},      {"math", HTML_INLINE},
    {"menu", HTML_LIST},        {"meta", HTML_EMPTY},
    {"nav", HTML_BLOCK},        {"nobr", HTML_INLINE},
    {"noembed", HTML_UNSHOWN},  {"noframes", HTML_UNSHOWN},
    {"noscript", HTML_INLINE},  {"object", HTML_INLINE},
    {"ol", HTML_NUMBERED_LIST}, {"optgroup", HTML_BLOCK},
    {"option", HTML_BLOCK},     {"output", HTML_INLINE},
    {"p", HTML_PARAGRAPH},      {"param", HTML_EMPTY},
    {"picture", HTML_INLINE},   {"pre", HTML_PRE},
    {"q", HTML_INLINE},         {"rp", HTML_INLINE},
    {"rt", HTML_INLINE},        {"ruby", HTML_INLINE},
    {"s", HTML_INLINE},         {"samp", HTML_INLINE},
    {"script", HTML_CODE},      {"section", HTML_BLOCK},
    {"select", HTML_INLINE},    {"small", HTML_INLINE},
    {"source", HTML_EMPTY},     {"span", HTML_INLINE},
    {"strike", HTML_INLINE},    {"strong", HTML_INLINE},
    {"style", HTML_CODE},       {"sub", HTML_INLINE},
    {"summary", HTML_BLOCK},    {"sup", HTML_INLINE},
    {"svg", HTML_INLINE},       {"table", HTML_BLOCK},
    {"tbody", HTML_BLOCK},      {"td", HTML_CELL},
    {"template", HTML_UNSHOWN}, {"textarea", HTML_PRE},
    {"tfoot", HTML_BLOCK},      {"th", HTML_CELL},
    {"thead", HTML_BLOCK},      {"time", HTML_INLINE},
    {"title", HTML_UNSHOWN},    {"tr", HTML_ROW},
    {"track", HTML_EMPTY},      {"tt", HTML_INLINE},
    {"u", HTML_INLINE},         {"ul", HTML_LIST},
    {"var", HTML_INLINE},       {"video", HTML_INLINE},
    {"wbr", HTML_EMPTY},        {"xml", HTML_UNSHOWN},
    {"xmp", HTML_PRE},
};

static int compare_names(const void *name, const void *element)
{
    return strcmp(name, ((const struct html_element *)element)->name);
}

enum html_layout html_layout_of(struct str name)
{
    char lowered[sizeof elements->name] = {0};

    if (name.length >= sizeof lowered)
        return HTML_UNKNOWN;
    for (size_t i = 0; i < name.length; i++)
        lowered[i] = ascii_lower(name.data[i]);

    const struct html_element *found =
        bsearch(lowered, elements, COUNT_OF(elements), sizeof *elements, compare_names);

    return found ? found->layout : HTML_UNKNOWN;
}
