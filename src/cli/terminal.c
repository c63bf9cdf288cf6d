#include "cli/terminal.h"

#include "base/clock.h"
#include "base/log_output.h"
#include "base/mem.h"

#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

enum { REPLACEMENT = 0xfffd };

/* Takes the next character, as one that cannot move the cursor or reorder the line. */
static int32_t take_harmless(struct str *text)
{
    utf8proc_int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text->data,
                                             (utf8proc_ssize_t)text->length, &code);
    size_t used = size > 0 ? (size_t)size : 1;

    *text = (struct str){text->data + used, text->length - used};
    if (size <= 0)
        return REPLACEMENT;
    if (code == '\t' || code == '\n' || code == '\r' || code == 0x2028 || code == 0x2029)
        return ' ';

    bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return reorders || utf8proc_category(code) == UTF8PROC_CATEGORY_CC ? REPLACEMENT : code;
}

size_t terminal_columns(struct str text)
{
    size_t columns = 0;

    while (text.length > 0)
        columns += (size_t)utf8proc_charwidth(take_harmless(&text));
    return columns;
}

void terminal_print(FILE *stream, struct str text, size_t columns)
{
    bool shortened = columns > 0 && terminal_columns(text) > columns;
    size_t used = shortened; /* the ellipsis */

    while (text.length > 0) {
        int32_t code = take_harmless(&text);
        size_t width = (size_t)utf8proc_charwidth(code);
        utf8proc_uint8_t bytes[4];

        if (shortened && used + width > columns)
            break;
        used += width;
        fwrite(bytes, 1, (size_t)utf8proc_encode_char(code, bytes), stream);
    }
    if (shortened)
        fputs("…", stream);
    for (; used < columns; used++)
        fputc(' ', stream);
}

void terminal_print_bar(FILE *stream, double share, size_t columns)
{
    static const char *const cells[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    size_t eighths = (size_t)lround(fmin(fmax(share, 0), 1) * 8 * (double)columns);

    for (size_t i = 0; i < columns; i++) {
        size_t filled = eighths < 8 ? eighths : 8;

        fputs(cells[filled], stream);
        eighths -= filled;
    }
}

bool terminal_print_json(json_t *value, struct error *err)
{
    CLEANUP(json) json_t *owned = value;
    CLEANUP(mem) char *text = json_dumps(owned, JSON_INDENT(2) | JSON_REAL_PRECISION(4));

    if (!text)
        return fail(err, ERR_MEMORY, "cannot write JSON: out of memory, or a name is not UTF-8");
    puts(text);
    return true;
}

/* Whether progress should be shown now. A job that ends before its first report shows none. */
static bool report_due(bool terminal, bool finished)
{
    /* Standard error is the process's, and so is what was last shown on it. */
    static _Thread_local double due;
    static _Thread_local bool shown;
    double now = clock_seconds();

    if (finished) {
        bool was_shown = shown;

        due = 0;
        shown = false;
        return was_shown;
    }
    if (due == 0)
        due = now + (terminal ? 0.1 : 2);
    if (now < due)
        return false;
    due = now + (terminal ? 0.1 : 15);
    shown = true;
    return true;
}

static void print_progress(FILE *line, bool terminal, const char *label, uint64_t done,
                           uint64_t total, const char *amount)
{
    enum { BAR = 20, BESIDE_BAR = 10 };
    bool known = total >= done && total > 0;
    double share = known ? (double)done / (double)total : 0;
    struct winsize window = {0};

    if (terminal) {
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window);

        /* A line that wraps cannot be drawn over. */
        size_t width = window.ws_col ? window.ws_col : 80, rest = BAR + BESIDE_BAR + strlen(amount);
        size_t room = width > rest ? width - rest : 1;

        fputc('\r', line);
        terminal_print(line, str_of(label), terminal_columns(str_of(label)) > room ? room : 0);
        if (known && width > rest) {
            fputs(" ▕", line);
            terminal_print_bar(line, share, BAR);
            fprintf(line, "▏%3d%%", (int)(100 * share));
        }
        fprintf(line, "  %s\033[K%s", amount, done == total ? "\n" : "");
    } else {
        terminal_print(line, str_of(label), 0);
        fprintf(line, ": %s\n", amount);
    }
}

/* Goes the way of the log, so that the daemon's download never waits for a reader. */
static void report(const char *label, uint64_t done, uint64_t total, const char *amount)
{
    bool terminal = isatty(STDERR_FILENO);
    char text[8192] = "";
    FILE *line = report_due(terminal, done == total) ? fmemopen(text, sizeof text - 1, "w") : NULL;

    if (!line)
        return;
    print_progress(line, terminal, label, done, total, amount);
    fclose(line);
    log_output_write(str_of(text));
}

void terminal_progress_bytes(const char *label, uint64_t done, uint64_t total)
{
    char amount[48];

    snprintf(amount, sizeof amount, "%s%s%s", size_text(done).text, done < total ? " of " : "",
             done < total ? size_text(total).text : "");
    report(label, done, total, amount);
}

void terminal_progress_rows(const char *label, uint64_t done, uint64_t total)
{
    char amount[64];

    if (done < total)
        snprintf(amount, sizeof amount, "%" PRIu64 " of %" PRIu64 " rows", done, total);
    else
        snprintf(amount, sizeof amount, "%" PRIu64 " rows", done);
    report(label, done, total, amount);
}
