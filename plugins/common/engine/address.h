/* The address of the user's own server, for client libraries that cannot read one themselves. */
#ifndef COMMON_ENGINE_ADDRESS_H
#define COMMON_ENGINE_ADDRESS_H

#include <ann/base.h>

#include "common/engine/text.h"

/* What was not given is NULL, or 0. The fields point into `storage`. */
typedef struct {
    const char *host, *socket, *user, *password, *database;
    unsigned port;
    engine_text storage;
} engine_address;

/* Takes /SOCKET, [SCHEME://][USER[:PASSWORD]@]HOST[:PORT][/DATABASE][?KEY=VALUE&...], or KEY=VALUE
 * pairs between spaces, with the fields' names as keys. Values may hold %XX. `schemes` ends with
 * NULL. A message never quotes the text, which may hold a password. */
ann_status engine_address_parse(const char *text, const char *const *schemes,
                                engine_address *address, ann_message *error);

/* Refuses a URI in which a part of a password could be taken for a host or a database, since those
 * are shown and recorded. */
ann_status engine_address_check(const char *text, ann_message *error);

#endif
