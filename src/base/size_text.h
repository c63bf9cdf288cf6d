#pragma once

#include <stdint.h>

#define MEGABYTE ((uint64_t)1000000)

/* Such as "990 MB". */
struct size_text {
    char text[16];
};

struct size_text size_text(uint64_t bytes);
