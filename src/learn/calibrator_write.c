/* Writes a calibration file, laid out to be read and to make small diffs. */
#include "api/jev.h"
#include "calibration/calibration.h"
#include "learn/calibrator.h"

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
    for (size_t i = 0; i < count; i++) {
        buffer_add(out, i ? STR(", ") : STR("["));
        dumps_string(out, str_of(names[i]));
    }
    buffer_add_char(out, ']');
}

/* Nine digits bring a float back exactly. */
static void write_floats(struct buffer *out, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%c%.9g", i ? ',' : '[', (double)values[i]);
    buffer_add_char(out, ']');
}

static void write_matrix(struct buffer *out, const char *name, const float *values, size_t rows,
                         size_t columns)
{
    if (!values)
        return;
    key(out, 5, name);
    for (size_t r = 0; r < rows; r++) {
        item(out, 6, r);
        write_floats(out, values + r * columns, columns);
    }
    end(out, 6, ']');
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
    for (size_t v = 0; v < result->model_count; v++) {
        item(out, depth + 1, v);
        write_model(out, depth + 2, &result->models[v]);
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

    if (!result->searched[SIDE_ALL] && !result->searched[SIDE_NO])
        return;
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
    if (view->bias) {
        key(out, 5, "bias");
        write_floats(out, view->bias, options);
    }
    write_matrix(out, "field_weights", view->field_weights, options, fit->field_count);
    write_matrix(out, "feature_weights", view->feature_weights, options, view->feature_count);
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
    if (!identities_are_same(result->models, result->model_count, c->questions[0].models,
                             c->questions[0].model_count))
        write_models(out, 3, result);
    write_fit_notes(out, result, result->model_count);
    write_thresholds(out, result);
    write_state_fields(out, fit);
    if (fit->views[1].used) {
        key(out, 3, "pool");
        buffer_add_char(out, '{');
        real_member(out, 4, "share", fit->share);
        real_member(out, 4, "power", fit->power);
        end(out, 4, '}');
    }
    key(out, 3, "views");
    for (size_t v = 0; v < result->model_count; v++) {
        item(out, 4, v);
        write_view(out, fit, &fit->views[v], &result->models[v]);
    }
    end(out, 4, ']');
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
    if (targets->max_error > 0 || targets->max_miss > 0) {
        real_member(out, 2, "confidence", targets->confidence);
        text_member(out, 2, "bound", c->holdout > 0 ? "exact" : "approximate");
    }
    end(out, 2, '}');
}

bool calibrator_write(struct buffer *out, const struct calibrator *c, struct error *err)
{
    buffer_add_char(out, '{');
    text_member(out, 1, "format", CALIBRATION_FORMAT);
    key(out, 1, "version");
    buffer_printf(out, "%d", CALIBRATION_VERSION);
    write_notes(out, c);
    text_member(out, 1, "text_format", c->text_format ? c->text_format : "plain");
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
