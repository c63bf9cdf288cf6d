/* From labelled rows to a calibration file. */
#pragma once

#include "base/buffer.h"
#include "learn/lesson.h"
#include "learn/survey.h"

/* A lesson for each question that has enough labels. Starts as {0}; borrows from the survey. */
struct course {
    struct targets targets;
    double holdout;
    struct identity models[MAX_VIEWS];
    size_t model_count;
    struct lesson *lessons;
    size_t lesson_count;
    uint64_t *marks; /* of the states that were learnt from: ascending, each once */
    size_t mark_count;
    struct arena arena;
};

/* What can be told before a model is loaded: that there is something to fit, and nothing twice. */
bool course_check(const struct dataset *dataset, struct error *err);

/* The caller sets the course's targets and holdout. */
bool course_run(struct course *course, const struct survey *survey, struct error *err);
void course_cleanup(struct course *course);

/* Appends the calibration file. */
bool course_write(struct buffer *out, const struct course *course, struct error *err);

/* Appends a report of it, for programs. `id` is the file's. */
bool course_write_json(struct buffer *out, const struct course *course, const char *id,
                       struct error *err);
