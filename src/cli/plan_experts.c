#include "cli/plan_experts.h"

#include "base/size_text.h"

#include <math.h>

static double row_seconds(const struct expert_timing *t)
{
    return fmax(t->disk_seconds, t->compute_seconds) / (double)t->rows_a_pass;
}

void plan_experts_print(const struct expert_plan *plan, const struct expert_timing *t)
{
    if (plan->streamed == 0)
        printf("  experts   %s, all in memory\n", size_text(plan->total).text);
    else
        printf("  experts   %s in memory, and %s read from disk in each pass\n",
               size_text(plan->total - plan->streamed).text, size_text(plan->streamed).text);
    if (t->disk_rate > 0)
        printf("  disk      %s a second\n", size_text((uint64_t)t->disk_rate).text);
    if (t->rows_a_pass > 0)
        printf(
            "  batch     %.*f ms for a row of %zu tokens, %zu rows to a pass, limited by the %s\n",
            row_seconds(t) < 0.01, row_seconds(t) * 1e3, t->row_tokens, t->rows_a_pass,
            t->disk_seconds > t->compute_seconds ? "disk" : "CPU");
}

json_t *plan_experts_json(const struct expert_plan *plan, const struct expert_timing *t)
{
    json_t *batch = t->rows_a_pass == 0
                        ? json_null()
                        : json_pack("{sI sI sf sf}", "row_tokens", (json_int_t)t->row_tokens,
                                    "rows_per_pass", (json_int_t)t->rows_a_pass, "row_seconds",
                                    row_seconds(t), "disk_bytes_per_second", t->disk_rate);

    return json_pack("{sI sI sI so}", "bytes", (json_int_t)plan->total, "streamed_bytes",
                     (json_int_t)plan->streamed, "memory_bytes",
                     (json_int_t)(plan->streamed > 0 ? plan->memory : plan->total), "batch", batch);
}
