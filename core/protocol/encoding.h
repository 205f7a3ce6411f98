/* Value trees as bytes. Both ends are one build on one machine, so byte order is the native one. */
#ifndef ANNB_PROTOCOL_ENCODING_H
#define ANNB_PROTOCOL_ENCODING_H

#include "base/value.h"

/* Returns the number of bytes. With NULL it only counts them. */
size_t annb_encoding_write(const ann_value *value, char *bytes);

/* Takes any bytes, since a plugin may have written them. The caller clears `value` either way. */
bool annb_encoding_read(const char *bytes, size_t count, ann_value *value);

#endif
