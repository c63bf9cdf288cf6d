/* libxml2's memory. After a failed allocation its HTML parser may loop for ever, so it is never
 * told of one: the work is abandoned at that point, and all that it allocated is freed. */
#pragma once

#include <stdbool.h>

/* Runs `work`, which may use libxml2 but keep nothing of it. False if memory ran out. */
bool xml_memory_run(void (*work)(void *context), void *context);
