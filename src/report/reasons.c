#include "report/report.h"

const char *const report_reasons[REASON_COUNT] = {
    [REASON_DISAGREEMENT] = "the two models disagree",
    [REASON_LOW_CONFIDENCE] = "the confidence is below the threshold",
    [REASON_CHECK_FAILED] = "the second model gave no answer",
    [REASON_UNCALIBRATED] = UNCALIBRATED_ADVICE,
    [REASON_NO_THRESHOLD] = "calibration found no threshold for the error rate asked",
    [REASON_TRUNCATED] = "part of the text was not read",
    [REASON_WINDOWED] = "the text was read in parts",
    [REASON_UNSUPPORTED_LANGUAGE] =
        "the model does not read this language; `umpire models` lists some that read many",
    [REASON_UNKNOWN_TOKENS] = "the model cannot read some of the text's characters",
    [REASON_EMPTY_STATE] = "the text is empty",
    [REASON_OFF_FORMAT] = "the model would rather have said something else",
    [REASON_QUOTED_TEXT] = "the answer changes if quoted or hidden text is read too",
    [REASON_UNFAMILIAR] = "the text is unlike the rows that were calibrated on",
    [REASON_STALE] = "audits show too many mistakes, and no new version has passed yet",
    [REASON_UNCLEAR_QUESTION] = "the question is blank, or lacks two options that differ",
};
