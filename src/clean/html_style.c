#include "clean/html_style.h"

#include "clean/ascii.h"

static bool is_zero(struct str value)
{
    return str_has(value, '0') && ascii_strip(value, "0.pxtrem%").length == 0;
}

static void set_hiding(struct html_style *style, enum html_hiding way, bool hides)
{
    style->hiding = hides ? style->hiding | way : style->hiding & ~(unsigned)way;
}

void html_style_apply(struct html_style *style, struct str declarations)
{
    bool undisplayed = false, transparent = false, flat = false, clipped = false;

    while (declarations.length > 0) {
        struct str rest = ascii_take_until(&declarations, ';');
        struct str name = ascii_trim(ascii_take_until(&rest, ':'));
        struct str value = ascii_trim(ascii_take_until(&rest, '!'));

        if (value.length == 0)
            continue;
        if (ascii_is(name, "display"))
            undisplayed = ascii_is(value, "none");
        else if (ascii_is(name, "opacity"))
            transparent = is_zero(value);
        else if (ascii_is(name, "height|max-height|width|max-width"))
            flat |= is_zero(value);
        else if (ascii_is(name, "overflow"))
            clipped = ascii_is(value, "hidden|clip");
        else if (ascii_is(name, "visibility"))
            set_hiding(style, HTML_HIDING_INVISIBLE, ascii_is(value, "hidden|collapse"));
        else if (ascii_is(name, "font-size|font"))
            set_hiding(style, HTML_HIDING_NO_SIZE, is_zero(value));
        else if (ascii_is(name, "color"))
            set_hiding(style, HTML_HIDING_NO_COLOUR, ascii_is(value, "transparent"));
        else if (ascii_is(name, "white-space"))
            style->is_pre = ascii_starts_with(value, "pre|break-spaces");
    }
    if (undisplayed || transparent || (flat && clipped))
        style->hiding |= HTML_HIDING_REMOVED;
}
