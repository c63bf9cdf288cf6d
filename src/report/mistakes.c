#include "report/report.h"

static bool is_copy(const struct mistake *listed, const struct mistake *found)
{
    return listed->example->mark == found->example->mark && listed->label == found->label &&
           listed->answer == found->answer;
}

size_t report_list_mistakes(struct mistake *out, size_t most,
                            const struct question_figures *figures, const struct dataset *dataset)
{
    size_t count = 0, place = 0;

    for (const struct ranked *next; (next = metrics_next_mistake(&figures->metrics, &place));) {
        const struct prediction *prediction = next->prediction;
        size_t answer = answer_top_option(prediction->p, figures->question->option_count), i = 0;
        struct mistake found = {.example = &dataset->examples[prediction->example],
                                .label = prediction->label,
                                .answer = answer,
                                .probability = prediction->p[answer],
                                .is_confident = prediction->reasons == 0};

        while (i < count && !is_copy(&out[i], &found))
            i++;
        if (i < count)
            out[i].copies++;
        else if (count < most)
            out[count++] = found;
    }
    return count;
}

struct mistake_place report_place(const struct mistake *mistake)
{
    const struct example *example = mistake->example;

    if (example->sheet_row > 0)
        return (struct mistake_place){"row", example->sheet_row};
    if (example->item > 0)
        return (struct mistake_place){"item", example->item};
    return (struct mistake_place){"line", example->line};
}
