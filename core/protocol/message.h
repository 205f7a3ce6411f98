/* A message between supervisor and worker: a map, and the descriptors of the buffers it names. */
#ifndef ANNB_PROTOCOL_MESSAGE_H
#define ANNB_PROTOCOL_MESSAGE_H

#include "base/matrix.h"
#include "base/value.h"

enum { ANNB_MOST_DESCRIPTORS = 16 };

typedef struct {
    ann_value body;
    int descriptors[ANNB_MOST_DESCRIPTORS];
    unsigned descriptor_count;
    bool owns_descriptors; /* Once received */
} annb_message;

#define annb_auto_message __attribute__((cleanup(annb_message_clear))) annb_message

annb_message annb_message_command(const char *name);
void annb_message_clear(annb_message *message);

/* The buffers must live until the message is sent. */
void annb_message_put_buffer(annb_message *message, const char *key, const annb_buffer *buffer);
void annb_message_put_matrix(annb_message *message, const char *key, const annb_matrix *matrix);

/* These map what the sender put. A key that is absent gives no buffer, and no error. */
bool annb_message_map_buffer(const annb_message *message, const char *key, bool writable,
                             annb_buffer *buffer);
bool annb_message_map_matrix(const annb_message *message, const char *key, annb_matrix *matrix);

/* Both block on a Unix stream socket. Receiving fails at its end, and on a damaged message. */
bool annb_message_send(int socket, const annb_message *message);
bool annb_message_receive(int socket, annb_message *message);

#endif
