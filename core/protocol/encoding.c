/* A value is a byte for its type, then eight bytes, terminated text, or a count and its items. */
#include "protocol/encoding.h"

enum { DEEPEST = 64 };

static size_t put(char *bytes, size_t at, const void *source, size_t count) {
    if (bytes) {
        memcpy(bytes + at, source, count);
    }
    return at + count;
}

static size_t put_value(char *bytes, size_t at, const ann_value *value) {
    at = put(bytes, at, &(uint8_t){(uint8_t)value->type}, 1);
    if (value->type == ANN_TEXT) {
        return put(bytes, at, value->as.text, strlen(value->as.text) + 1);
    }
    if (value->type != ANN_LIST && value->type != ANN_MAP) {
        return put(bytes, at, &value->as, sizeof value->as);
    }
    at = put(bytes, at, &value->count, sizeof value->count);
    ANNB_EACH(item, value) {
        at = item->key ? put(bytes, at, item->key, strlen(item->key) + 1) : at;
        at = put_value(bytes, at, item);
    }
    return at;
}

size_t annb_encoding_write(const ann_value *value, char *bytes) {
    return put_value(bytes, 0, value);
}

typedef struct {
    const char *at;
    size_t left;
} reader;

static bool take(reader *input, void *target, size_t count) {
    if (input->left < count) {
        return false;
    }
    memcpy(target, input->at, count);
    input->at += count;
    input->left -= count;
    return true;
}

static const char *take_text(reader *input) {
    const char *text = input->at;
    size_t length = strnlen(text, input->left);
    if (length == input->left) {
        return NULL;
    }
    input->at += length + 1;
    input->left -= length + 1;
    return text;
}

static bool take_value(reader *input, unsigned depth, ann_value *value) {
    uint8_t type = 0;
    if (depth > DEEPEST || !take(input, &type, 1) || type > ANN_MAP) {
        return false;
    }
    if (type == ANN_TEXT) {
        *value = annb_value_text(take_text(input));
        return value->type == ANN_TEXT;
    }
    *value = (ann_value){.type = type};
    if (type != ANN_LIST && type != ANN_MAP) {
        return take(input, &value->as, sizeof value->as);
    }
    uint32_t count = 0;
    bool whole = take(input, &count, sizeof count);
    for (uint32_t i = 0; whole && i < count; i++) {
        const char *key = type == ANN_MAP ? take_text(input) : NULL;
        if (type == ANN_MAP && !key) {
            return false;
        }
        ann_value item = annb_value_null();
        whole = take_value(input, depth + 1, &item);
        annb_value_add(value, key, item);
    }
    return whole;
}

bool annb_encoding_read(const char *bytes, size_t count, ann_value *value) {
    reader input = {bytes, count};
    *value = annb_value_null();
    return take_value(&input, 0, value) && input.left == 0;
}
