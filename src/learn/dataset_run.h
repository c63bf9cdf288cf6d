/* Asks a model about every example of a dataset, many at once so that they share passes. */
#pragma once

#include "decide/decide.h"
#include "rows/dataset.h"

struct dataset_run {
    const struct decider *decider;
    const char *model; /* a name that the decider serves */
    const struct dataset *dataset;
    void (*progress)(const char *label, uint64_t done, uint64_t total); /* optional */
    const bool *wanted; /* [examples], or NULL for all */
    bool is_trial;      /* refusals are not logged */
    double deadline;    /* for `ask` to pass on, as in struct call */
};

/* Asks about one example. `request` is the example's, with the run's model. */
typedef bool dataset_run_fn(void *context, size_t example, const struct request *request,
                            struct error *err);

/* Whether an error is the row's own, and would come again. */
bool dataset_run_is_refusal(enum error_kind kind);

/* The first `alone` examples are asked one at a time. One that the daemon would refuse is logged
 * and marked in `refused`, [examples]; that fails the run only if all are. Any other failure,
 * such as a remote's, ends the run, since the rows that are left would not be a fair sample. */
bool dataset_run_ask(const struct dataset_run *run, size_t alone, dataset_run_fn *ask,
                     void *context, bool *refused, struct error *err);

/* Where the label of a request's question is: sample `sample` of topic `topic`. */
struct label_place {
    size_t topic, sample;
    bool labelled;
};

/* For each example, a place for each of its questions. */
struct label_place **dataset_run_places(const struct dataset *dataset, struct arena *arena,
                                        struct error *err);
