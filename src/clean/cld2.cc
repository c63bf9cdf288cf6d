#include "clean/cld2.h"

#include <cstdio> // CLD2's header needs FILE
#include <new>

#include <cld2/public/compact_lang_det.h>
#include <cld2/public/encodings.h>

bool cld2_detect(struct cld2_guess *out, const char *text, size_t length, const char *expected)
{
    const CLD2::CLDHints hints = {expected, nullptr, CLD2::UNKNOWN_ENCODING,
                                  CLD2::UNKNOWN_LANGUAGE};
    CLD2::Language languages[3] = {CLD2::UNKNOWN_LANGUAGE, CLD2::UNKNOWN_LANGUAGE,
                                   CLD2::UNKNOWN_LANGUAGE};
    double scores[3];
    int letters, valid;

    *out = {};
    try {
        CLD2::ExtDetectLanguageSummaryCheckUTF8(
            text, static_cast<int>(length), true, &hints, CLD2::kCLDFlagBestEffort, languages,
            out->percents, scores, nullptr, &letters, &out->is_reliable, &valid);
    } catch (const std::bad_alloc &) {
        return false;
    }
    for (size_t i = 0; i < 3; i++)
        if (languages[i] != CLD2::UNKNOWN_LANGUAGE)
            out->codes[i] = CLD2::LanguageCode(languages[i]);
    return true;
}
