/* Messages for the operator, a line each on standard error. Safe from any thread. */
#pragma once

#include "base/error.h"

void log_info(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);
