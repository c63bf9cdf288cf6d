/* Writes a calibration file, laid out to be read and to make small diffs. */
#include "api/jev.h"
#include "calibration/calibration.h"
#include "learn/calibrator.h"

#include <stdio.h>
#include <stdlib.h>

/* Opens a member of an object whose members are indented by `depth` steps. */
static void key(struct buffer *out, int depth, const char *name)
{
    bool first = out->length > 0 && out->data[out->length - 1] == '{';

    buffer_printf(out, "%s\n%*s\"%s\": ", first ? "" : ",", 2 * depth, "", name);
}

static void item(struct buffer *out, int depth, size_t index)
{
    buffer_printf(out, "%s\n%*s", index ? "," : "[", 2 * depth, "");
}

static void end(struct buffer *out, int depth, char bracket)
{
    buffer_printf(out, "\n%*s%c", 2 * (depth - 1), "", bracket);
}

static void text_member(struct buffer *out, int depth, const char *name, const char *text)
{
    key(out, depth, name);
    dumps_string(out, str_of(text ? text : ""));
}

static void real_member(struct buffer *out, int depth, const char *name, double value)
{
    key(out, depth, name);
    dumps_real(out, value);
}

static void write_names(struct buffer *out, const char *const *names, size_t count)
{
    buffer_add_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        buffer_add(out, i ? STR(", ") : STR(""));
        dumps_string(out, str_of(names[i]));
    }
    buffer_add_char(out, ']');
}

/* Nine digits bring any float back exactly, and six one that was rounded. */
static void write_floats(struct buffer *out, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char brief[32];

        snprintf(brief, sizeof brief, "%g", (double)values[i]);
        buffer_printf(out, "%c%.*g", i ? ',' : '[', (float)strtod(brief, NULL) == values[i] ? 6 : 9,
                      (double)values[i]);
    }
    buffer_add_char(out, ']');
}

static void write_matrix(struct buffer *out, int depth, const char *name, const float *values,
                         size_t rows, size_t columns)
{
    if (!values)
        return;
    key(out, depth, name);
    for (size_t r = 0; r < rows; r++) {
        item(out, depth + 1, r);
        write_floats(out, values + r * columns, columns);
    }
    end(out, depth + 1, ']');
}

static void write_model(struct buffer *out, int depth, const struct identity *model)
{
    buffer_add_char(out, '{');
    text_member(out, depth, "name", model->name);
    text_member(out, depth, "family", model->family);
    text_member(out, depth, "weights", model->weights);
    if (model->files)
        text_member(out, depth, "files", model->files);
    text_member(out, depth, "wording", model->wording);
    text_member(out, depth, "variant", model->variant);
    text_member(out, depth, "precision", model->precision);
    key(out, depth, "features");
    buffer_printf(out, "%zu", model->feature_count);
    if (model->readouts) {
        key(out, depth, "readouts");
        write_names(out, model->readouts, identity_readout_count(model));
    }
    end(out, depth, '}');
}

static void write_models(struct buffer *out, int depth, const struct question_fit *result)
{
    key(out, depth, "models");
    for (size_t v = 0; v < result->options.model_count; v++) {
        item(out, depth + 1, v);
        write_model(out, depth + 2, &result->options.models[v]);
    }
    end(out, depth + 1, ']');
}

static void write_question(struct buffer *out, const struct question *question)
{
    key(out, 3, "id");
    dumps_string(out, question->id);
    text_member(out, 3, "type", question_type_names[question->type]);
    if (question->instructions.json) {
        key(out, 3, "instructions");
        dumps_value(out, question->instructions.json);
    }
    if (question->combine != COMBINE_DEFAULT)
        text_member(out, 3, "combine", combine_names[question->combine]);
    key(out, 3, "options");
    for (size_t i = 0; i < question->option_count; i++) {
        item(out, 4, i);
        buffer_add(out, STR("{\"name\": "));
        dumps_string(out, question->options[i].name);
        if (question->options[i].description.json) {
            buffer_add(out, STR(", \"description\": "));
            dumps_value(out, question->options[i].description.json);
        }
        buffer_add_char(out, '}');
    }
    end(out, 4, ']');
}

static void write_thresholds(struct buffer *out, const struct question_fit *result)
{
    struct fit fit = result->trained.fit;

    if (fit.within > 0) {
        key(out, 3, "within");
        buffer_printf(out, "%zu", fit.within);
    }
    key(out, 3, "thresholds");
    buffer_add_char(out, '{');
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct threshold *threshold = fit_threshold(&fit.thresholds, side);

        if (fit.unreachable[side])
            text_member(out, 4, fit_threshold_name(side), "unreachable");
        else if (threshold->set)
            real_member(out, 4, fit_threshold_name(side), threshold->value);
    }
    end(out, 4, '}');
}

static void write_state_fields(struct buffer *out, const struct fit *fit)
{
    if (fit->field_count == 0)
        return;
    key(out, 3, "state_fields");
    for (size_t i = 0; i < fit->field_count; i++) {
        const struct state_field *field = &fit->fields[i];

        item(out, 4, i);
        buffer_add(out, STR("{\"path\": "));
        write_names(out, field->path, field->depth);
        buffer_add(out, STR(", \"least\": "));
        dumps_real(out, field->least);
        buffer_add(out, STR(", \"most\": "));
        dumps_real(out, field->most);
        buffer_add(out, STR(", \"typical\": "));
        dumps_real(out, field->typical);
        buffer_add_char(out, '}');
    }
    end(out, 4, ']');
}

static void write_long_states(struct buffer *out, struct long_states long_states)
{
    if (long_states.reading == READING_UNFITTED)
        return;
    key(out, 3, "long_states");
    buffer_add_char(out, '{');
    text_member(out, 4, "read", fit_reading_names[long_states.reading]);
    if (long_states.combine != COMBINE_DEFAULT)
        text_member(out, 4, "combine", combine_names[long_states.combine]);
    end(out, 4, '}');
}

static void write_scarce(struct buffer *out, const struct fit *fit)
{
    if (!fit->scarce)
        return;
    key(out, 3, "scarce");
    for (size_t k = 0, listed = 0; k < fit->question.option_count; k++) {
        if (fit->scarce[k]) {
            item(out, 4, listed++);
            dumps_string(out, fit->question.options[k].name);
        }
    }
    end(out, 4, ']');
}

static void write_words(struct buffer *out, const struct fit *fit)
{
    const struct words *words = &fit->words;

    if (!words->weights && !(fit->familiarity.set && words->count > 0))
        return;
    key(out, 3, "words");
    buffer_add_char(out, '{');
    key(out, 4, "fields");
    for (size_t i = 0; i < words->field_count; i++) {
        item(out, 5, i);
        buffer_add(out, STR("{\"path\": "));
        write_names(out, words->fields[i].path, words->fields[i].depth);
        buffer_add_char(out, '}');
    }
    end(out, 5, ']');
    key(out, 4, "terms");
    for (size_t i = 0; i < words->count; i++)
        buffer_printf(out, "%c%u", i ? ',' : '[', words->terms[i]);
    buffer_add_char(out, ']');
    key(out, 4, "rarities");
    write_floats(out, words->rarities, words->count);
    real_member(out, 4, "unknown_rarity", words->unknown_rarity);
    write_matrix(out, 4, "weights", words->weights, fit->question.option_count, words->count);
    end(out, 4, '}');
}

static void write_familiarity(struct buffer *out, const struct familiarity *familiarity)
{
    if (!familiarity->set)
        return;
    key(out, 3, "familiar");
    buffer_add_char(out, '{');
    real_member(out, 4, "limit", familiarity->limit);
    for (size_t m = 0; m < MEASURE_COUNT; m++) {
        key(out, 4, familiarity_measure_names[m]);
        buffer_add(out, STR("{\"mean\": "));
        dumps_real(out, familiarity->means[m]);
        buffer_add(out, STR(", \"spread\": "));
        dumps_real(out, familiarity->spreads[m]);
        buffer_add_char(out, '}');
    }
    if (familiarity->centre) {
        key(out, 4, "view");
        buffer_printf(out, "%zu", familiarity->view);
        key(out, 4, "centre");
        write_floats(out, familiarity->centre, familiarity->feature_count);
    }
    end(out, 4, '}');
}

static void write_view(struct buffer *out, const struct fit *fit, const struct view_fit *view,
                       const struct identity *model)
{
    size_t options = fit->question.option_count;

    if (!view->used) {
        buffer_add(out, STR("null"));
        return;
    }
    buffer_add_char(out, '{');
    if (model->readouts)
        text_member(out, 5, "readout", model->readouts[view->readout]);
    real_member(out, 5, "scale", view->scale);
    if (view->by_window) {
        key(out, 5, "by_window");
        buffer_add(out, STR("true"));
    }
    if (view->word_scale != 0)
        real_member(out, 5, "word_scale", view->word_scale);
    if (fit->scarce) {
        real_member(out, 5, "scarce_scale", view->scarce_scale);
        real_member(out, 5, "scarce_handicap", view->scarce_handicap);
    }
    if (view->bias) {
        key(out, 5, "bias");
        write_floats(out, view->bias, options);
    }
    write_matrix(out, 5, "field_weights", view->field_weights, options, fit->field_count);
    write_matrix(out, 5, "feature_weights", view->feature_weights, options, view->feature_count);
    end(out, 5, '}');
}

static void write_figures(struct buffer *out, const char *name, const struct metrics *m)
{
    key(out, 4, name);
    buffer_printf(out,
                  "{\"accuracy\": %.4f, \"log_loss\": %.4f, \"ece\": %.4f, \"confident\": %zu, "
                  "\"confident_wrong\": %zu}",
                  m->accuracy, m->log_loss, m->ece, m->confident, m->confident_wrong);
}

static void write_fit_notes(struct buffer *out, const struct question_fit *result,
                            size_t model_count)
{
    const char *methods[MAX_VIEWS];

    for (size_t v = 0; v < model_count; v++)
        methods[v] = train_method_names[result->trained.methods[v]];
    key(out, 3, "notes");
    buffer_add_char(out, '{');
    key(out, 4, "methods");
    write_names(out, methods, model_count);
    key(out, 4, "rows_fitted");
    buffer_printf(out, "%zu", result->fitted);
    key(out, 4, "rows_judged");
    buffer_printf(out, "%zu", result->after.count);
    write_figures(out, "before", &result->before);
    write_figures(out, "after", &result->after);
    end(out, 4, '}');
}

static void write_fit(struct buffer *out, const struct question_fit *result,
                      const struct calibrator *c)
{
    const struct fit *fit = &result->trained.fit;

    buffer_add_char(out, '{');
    write_question(out, &fit->question);
    if (!identities_are_same(result->options.models, result->options.model_count,
                             c->questions[0].options.models, c->questions[0].options.model_count))
        write_models(out, 3, result);
    write_fit_notes(out, result, result->options.model_count);
    write_thresholds(out, result);
    write_long_states(out, fit->long_states);
    write_scarce(out, fit);
    write_state_fields(out, fit);
    if (fit->views[1].used) {
        key(out, 3, "pool");
        buffer_add_char(out, '{');
        real_member(out, 4, "share", fit->share);
        real_member(out, 4, "power", fit->power);
        end(out, 4, '}');
    }
    key(out, 3, "views");
    for (size_t v = 0; v < result->options.model_count; v++) {
        item(out, 4, v);
        write_view(out, fit, &fit->views[v], &result->options.models[v]);
    }
    end(out, 4, ']');
    write_familiarity(out, &fit->familiarity);
    write_words(out, fit);
    end(out, 3, '}');
}

static void write_notes(struct buffer *out, const struct calibrator *c)
{
    const struct targets *targets = &c->targets;

    key(out, 1, "notes");
    buffer_add_char(out, '{');
    text_member(out, 2, "written_by", "umpire " UMPIRE_VERSION);
    if (targets->max_error > 0)
        real_member(out, 2, "max_error", targets->max_error);
    if (targets->max_miss > 0)
        real_member(out, 2, "max_miss", targets->max_miss);
    real_member(out, 2, "confidence", targets->confidence);
    text_member(out, 2, "bound", c->holdout > 0 ? "exact" : "approximate");
    end(out, 2, '}');
}

bool calibrator_write(struct buffer *out, const struct calibrator *c, struct error *err)
{
    buffer_add_char(out, '{');
    text_member(out, 1, "format", CALIBRATION_FORMAT);
    key(out, 1, "version");
    buffer_printf(out, "%d", CALIBRATION_VERSION);
    write_notes(out, c);
    text_member(out, 1, "text_format", text_format_names[c->source.text_format]);
    write_models(out, 1, &c->questions[0]);
    key(out, 1, "questions");
    for (size_t i = 0; i < c->question_count; i++) {
        item(out, 2, i);
        write_fit(out, &c->questions[i], c);
    }
    end(out, 2, ']');
    text_member(out, 1, "rows_digest", c->rows.digest.hex);
    buffer_add(out, STR("\n}\n"));
    return buffer_check(out, err);
}
