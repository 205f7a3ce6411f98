/* A socket in a folder that both sides see. The connection is the inner keeper's lifeline. */
#include "worker/door.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/commands.h"
#include "protocol/message.h"
#include "worker/keeper.h"
#include "worker/socket.h"

#define DOOR "door"

enum { POLL_MILLISECONDS = 20 };

/* For the inner keeper to clean up, and for the runtime to take its container down. */
static const double GRACE_SECONDS = 5;

/* The kernel gives the peer's id as we would see it, whichever namespace the peer is in. */
static void hand_over(int door) {
    int connection = accept4(door, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer = {0};
    annb_auto_message greeting = {.body = annb_value_map()};
    annb_auto_message channel = {annb_value_map(), {ANNB_CHANNEL_DESCRIPTOR}, 1, true};
    if (connection < 0 ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0) {
        annb_keeper_give_up("let in", "the worker");
    }
    annb_put_integer(&greeting.body, "status", ANN_OK);
    annb_put_integer(&greeting.body, "keeper", peer.pid);
    if (!annb_message_send(ANNB_CHANNEL_DESCRIPTOR, &greeting) ||
        !annb_message_send(connection, &channel)) {
        annb_keeper_give_up("hand over", "the channel");
    }
}

_Noreturn void annb_door_attend(char **words) {
    char *folder = words[0];
    size_t count = strtoul(words[1], NULL, 10);
    char **runtime_words = words + 2 + count;
    /* The count's own word makes room for the NULL that ends the removal's. */
    memmove((void *)(words + 1), (void *)(words + 2), count * sizeof *words);
    words[1 + count] = NULL;
    annb_keeper_start_with(&(annb_keeping){folder, GRACE_SECONDS, count ? words + 1 : NULL});

    int door = annb_socket_listen(folder, DOOR);
    pid_t runtime = door < 0 ? -1 : fork();
    if (runtime == 0) {
        execvp(runtime_words[0], runtime_words);
    }
    if (runtime <= 0) {
        annb_keeper_give_up("start", runtime_words[0]);
    }
    int status = 0;
    for (int flags = WNOHANG; waitpid(runtime, &status, flags) == 0;) {
        if (poll(&(struct pollfd){door, POLLIN, 0}, 1, POLL_MILLISECONDS) > 0) {
            hand_over(door);
            close(door);
            flags = 0;
        }
    }
    _exit(annb_keeper_status(status));
}

void annb_door_enter(const char *folder) {
    /* With both places taken, nothing that is opened below lands in one by chance. */
    dup2(STDERR_FILENO, ANNB_CHANNEL_DESCRIPTOR);
    dup2(STDERR_FILENO, ANNB_LIFELINE_DESCRIPTOR);
    int connection = annb_socket_connect(folder, DOOR);
    annb_auto_message channel = {0};
    if (connection < 0 || !annb_message_receive(connection, &channel) ||
        channel.descriptor_count != 1) {
        annb_keeper_give_up("reach the host through", folder);
    }
    dup2(channel.descriptors[0], ANNB_CHANNEL_DESCRIPTOR);
    dup2(connection, ANNB_LIFELINE_DESCRIPTOR);
    close(connection);
    setenv("TMPDIR", folder, 1);
    /* The image may not know the user, and libraries keep their caches at home. */
    const char *home = getenv("HOME");
    if (!home || access(home, W_OK) != 0) {
        setenv("HOME", folder, 1);
    }
}
