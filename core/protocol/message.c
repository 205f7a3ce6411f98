/* Frames messages, and passes descriptors with them. */
#include "protocol/message.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/encoding.h"
#include "system/usage.h"

enum { MAGIC = 0x626e6e61, MOST_BYTES = 16 << 20 };

typedef struct {
    uint32_t magic, bytes;
} frame;

typedef union {
    struct cmsghdr header;
    char room[CMSG_SPACE(ANNB_MOST_DESCRIPTORS * sizeof(int))];
} rights;

annb_message annb_message_command(const char *name) {
    annb_message message = {.body = annb_value_map()};
    annb_put_text(&message.body, "command", name);
    return message;
}

void annb_message_clear(annb_message *message) {
    for (unsigned i = 0; message->owns_descriptors && i < message->descriptor_count; i++) {
        close(message->descriptors[i]);
    }
    annb_value_clear(&message->body);
    *message = (annb_message){0};
}

static ann_value refer_to(annb_message *message, const annb_buffer *buffer) {
    if (!buffer->data) {
        return annb_value_null();
    }
    if (message->descriptor_count == ANNB_MOST_DESCRIPTORS) {
        abort();
    }
    ann_value reference = annb_value_map();
    annb_put_integer(&reference, "descriptor", message->descriptor_count);
    annb_put_integer(&reference, "offset", (int64_t)buffer->offset);
    annb_put_integer(&reference, "bytes", (int64_t)buffer->bytes);
    message->descriptors[message->descriptor_count++] = buffer->descriptor;
    return reference;
}

void annb_message_put_buffer(annb_message *message, const char *key, const annb_buffer *buffer) {
    annb_value_put(&message->body, key, refer_to(message, buffer));
}

void annb_message_put_matrix(annb_message *message, const char *key, const annb_matrix *matrix) {
    ann_value reference = annb_value_map();
    annb_put_integer(&reference, "element", matrix->vectors.element);
    annb_put_integer(&reference, "count", (int64_t)matrix->vectors.count);
    annb_put_integer(&reference, "dimension", matrix->vectors.dimension);
    annb_value_put(&reference, "data", refer_to(message, &matrix->data));
    annb_value_put(&reference, "offsets", refer_to(message, &matrix->offsets));
    annb_value_put(&message->body, key, reference);
}

/* A mapping may reach past the end of its file, but touching that part raises SIGBUS. */
static bool file_holds(int descriptor, uint64_t offset, uint64_t bytes) {
    struct stat file;
    return fstat(descriptor, &file) == 0 && offset <= (uint64_t)file.st_size &&
           bytes <= (uint64_t)file.st_size - offset;
}

static bool map_reference(const annb_message *message, const ann_value *reference, bool writable,
                          annb_buffer *buffer) {
    if (!annb_value_is(reference, ANN_MAP)) {
        return true;
    }
    uint64_t position = (uint64_t)ann_integer(reference, "descriptor");
    uint64_t offset = (uint64_t)ann_integer(reference, "offset");
    uint64_t bytes = (uint64_t)ann_integer(reference, "bytes");
    errno = ENXIO;
    if (position >= message->descriptor_count ||
        !file_holds(message->descriptors[position], offset, bytes) ||
        !annb_buffer_map(buffer, message->descriptors[position], offset, bytes, writable)) {
        return false;
    }
    annb_usage_exempt(buffer);
    annb_buffer_load(buffer);
    return true;
}

bool annb_message_map_buffer(const annb_message *message, const char *key, bool writable,
                             annb_buffer *buffer) {
    return map_reference(message, ann_find(&message->body, key), writable, buffer);
}

bool annb_message_map_matrix(const annb_message *message, const char *key, annb_matrix *matrix) {
    const ann_value *reference = ann_find(&message->body, key);
    bool mapped = map_reference(message, ann_find(reference, "data"), false, &matrix->data) &&
                  map_reference(message, ann_find(reference, "offsets"), false, &matrix->offsets);
    annb_matrix_shape(matrix, ann_integer(reference, "element"), ann_integer(reference, "count"),
                      ann_integer(reference, "dimension"));
    return mapped;
}

/* Moves all the bytes. Descriptors travel with the first of them. */
static bool transfer(int socket, bool sending, void *bytes, size_t count, struct msghdr *first) {
    for (size_t done = 0; done < count;) {
        struct msghdr later = {0};
        struct msghdr *header = done == 0 && first ? first : &later;
        struct iovec rest = {(char *)bytes + done, count - done};
        header->msg_iov = &rest;
        header->msg_iovlen = 1;
        ssize_t moved = sending ? sendmsg(socket, header, MSG_NOSIGNAL)
                                : recvmsg(socket, header, MSG_CMSG_CLOEXEC);
        header->msg_iov = NULL;
        if (moved == 0 || (moved < 0 && errno != EINTR)) {
            return false;
        }
        done += moved > 0 ? (size_t)moved : 0;
    }
    return true;
}

bool annb_message_send(int socket, const annb_message *message) {
    size_t descriptor_bytes = message->descriptor_count * sizeof(int);
    rights control = {.room = {0}};
    control.header = (struct cmsghdr){CMSG_LEN(descriptor_bytes), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), message->descriptors, descriptor_bytes);
    struct msghdr header = {.msg_control = &control,
                            .msg_controllen = descriptor_bytes ? CMSG_SPACE(descriptor_bytes) : 0};

    size_t body_bytes = annb_encoding_write(&message->body, NULL);
    frame *packet = body_bytes <= MOST_BYTES ? malloc(sizeof(frame) + body_bytes) : NULL;
    if (!packet) {
        return false;
    }
    *packet = (frame){MAGIC, (uint32_t)body_bytes};
    annb_encoding_write(&message->body, (char *)(packet + 1));
    bool sent = transfer(socket, true, packet, sizeof(frame) + body_bytes, &header);
    free(packet);
    return sent;
}

bool annb_message_receive(int socket, annb_message *message) {
    *message = (annb_message){.owns_descriptors = true};
    rights control = {.room = {0}};
    struct msghdr header = {.msg_control = &control, .msg_controllen = sizeof control};
    frame start = {0};
    bool framed = transfer(socket, false, &start, sizeof start, &header);
    if (control.header.cmsg_type == SCM_RIGHTS) {
        size_t descriptor_bytes = control.header.cmsg_len - CMSG_LEN(0);
        memcpy(message->descriptors, CMSG_DATA(&control.header), descriptor_bytes);
        message->descriptor_count = descriptor_bytes / sizeof(int);
    }
    if (!framed || start.magic != MAGIC || start.bytes == 0 || start.bytes > MOST_BYTES) {
        return false;
    }
    char *body = malloc(start.bytes);
    bool received = body && transfer(socket, false, body, start.bytes, NULL) &&
                    annb_encoding_read(body, start.bytes, &message->body);
    free(body);
    return received && message->body.type == ANN_MAP;
}
