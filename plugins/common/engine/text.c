/* Formats statements, paths and settings, and reads version numbers. */
#include "common/engine/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void engine_append(engine_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text->text + text->length, sizeof text->text - text->length, format, arguments);
    va_end(arguments);
    text->length += strlen(text->text + text->length);
}

engine_text engine_setting_text(const ann_value *setting, const char *on, const char *off) {
    engine_text text = {0};
    if (setting->type == ANN_BOOLEAN) {
        engine_append(&text, "%s", setting->as.integer ? on : off);
    } else if (setting->type == ANN_INTEGER) {
        engine_append(&text, "%" PRId64, setting->as.integer);
    } else if (setting->type == ANN_REAL) {
        engine_append(&text, "%.15g", setting->as.real);
    } else if (setting->type == ANN_TEXT) {
        engine_append(&text, "%s", setting->as.text);
    }
    return text;
}

engine_text engine_sibling(const char *program, const char *name) {
    const char *slash = strrchr(program, '/');
    engine_text path = {0};
    engine_append(&path, "%.*s%s", slash ? (int)(slash + 1 - program) : 0, program, name);
    return path;
}

long engine_release(const char *version) {
    char *rest = NULL;
    long major = strtol(version, &rest, 10);
    return 100 * major + (*rest == '.' ? strtol(rest + 1, NULL, 10) : 0);
}
