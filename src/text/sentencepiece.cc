#include "text/sentencepiece.h"

#include <algorithm>
#include <memory>
#include <sentencepiece_processor.h>

extern "C" {
#include "base/error.h"
}

struct sentencepiece_model : sentencepiece::SentencePieceProcessor {
};

/* Turns a call's status, or its exception, into our kind of error. */
template <typename Call> static bool succeeds(struct error *err, Call call)
{
    try {
        const auto status = call();

        if (!status.ok())
            error_set(err, ERR_MODEL, "sentencepiece: %s", status.ToString().c_str());
        return status.ok();
    } catch (const std::bad_alloc &) {
        error_set(err, ERR_MEMORY, "out of memory");
    } catch (const std::exception &problem) {
        error_set(err, ERR_MODEL, "sentencepiece: %s", problem.what());
    }
    return false;
}

struct sentencepiece_model *sentencepiece_create(const char *model, size_t size, struct error *err)
{
    std::unique_ptr<struct sentencepiece_model> made;
    const auto load = [&] {
        made = std::make_unique<struct sentencepiece_model>();
        return made->LoadFromSerializedProto({model, size});
    };

    return succeeds(err, load) ? made.release() : nullptr;
}

void sentencepiece_destroy(struct sentencepiece_model *processor)
{
    delete processor;
}

bool sentencepiece_encode(const struct sentencepiece_model *processor, const char *text,
                          size_t length, int32_t *ids, size_t *count, struct error *err)
{
    std::vector<int> found;

    if (!succeeds(err, [&] { return processor->Encode({text, length}, &found); }))
        return false;
    *count = std::min(found.size(), length);
    std::copy_n(found.begin(), *count, ids);
    return true;
}
