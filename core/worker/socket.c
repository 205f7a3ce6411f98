/* Reaches the folder through a descriptor, whose path in /proc is short. */
#include "worker/socket.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int open_socket(const char *folder, const char *name, bool listens) {
    int place = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (place < 0) {
        return -1;
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", place, name);
    int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool ready =
        made >= 0 && (listens ? bind(made, &address, sizeof address) == 0 && listen(made, 16) == 0
                              : connect(made, &address, sizeof address) == 0);
    close(place);
    if (!ready && made >= 0) {
        close(made);
    }
    return ready ? made : -1;
}

int annb_socket_listen(const char *folder, const char *name) {
    return open_socket(folder, name, true);
}

int annb_socket_connect(const char *folder, const char *name) {
    return open_socket(folder, name, false);
}
