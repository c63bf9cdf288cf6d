/* Runs `calibrate` on a model with the rows of train/split.h, and compares two such runs. */
#pragma once

#include "learn/calibrator.h"

struct judged_answer {
    uint64_t mark;
    size_t label, option; /* the second is the likeliest */
    double probability;
    unsigned reasons;
    bool wrong;
};

/* How one question did on the rows that judge. */
struct judged_question {
    struct metrics metrics; /* its figures without its lists; a count of 0 if it got no fit */
    struct thresholds thresholds;
    bool unreachable[SIDE_COUNT];
    size_t more_rows[SIDE_COUNT]; /* to judge on, estimated to reach a threshold; 0: no use */
    const struct judged_answer *answers; /* by mark, then label */
};

/* Copies what it needs from a result. */
bool judge_keep(struct judged_question *out, const struct question_fit *result, struct arena *arena,
                struct error *err);

struct judge {
    struct roster_options options; /* with one model, and a config from calibrator_options() */
    const struct dataset *dataset;
    struct targets targets;
    const struct fitted_rows *fitted;     /* optional: the rows that its file is to stand for */
    const struct observations *word_rows; /* optional: [topics], from word_rows_list() */
    bool is_model_labelled;
    double deadline; /* on clock_seconds(); 0: none */
    void (*progress)(const char *label, uint64_t done, uint64_t total);
};

/* Gives [topics] results, and appends the calibration to `file` unless that is NULL. */
struct judged_question *judge_run(const struct judge *judge, struct buffer *file,
                                  struct arena *arena, struct error *err);

/* Fails, before any model is run, unless some question has the rows for thresholds. */
bool judge_check(const struct judge *judge, struct error *err);

/* Times the model on a few rows, and gives about the seconds for one. */
bool judge_time_row(double *seconds, const struct judge *judge, struct error *err);

enum tuning_result { TUNING_UNJUDGED, TUNING_NO_BETTER, TUNING_AHEAD, TUNING_BETTER };

struct judged_difference {
    enum tuning_result result; /* TUNING_AHEAD: by no more than chance could give */
    size_t mended, broken;     /* the rows that only the tuned model, or only the base, has right */
};

struct judged_difference judge_compare(const struct judged_question *base,
                                       const struct judged_question *tuned);
