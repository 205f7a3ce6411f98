/* Unix sockets in a folder whose path may be too long for a socket's address. */
#ifndef ANNB_WORKER_SOCKET_H
#define ANNB_WORKER_SOCKET_H

/* Each gives a descriptor that is closed on exec, or -1 with errno set. */
int annb_socket_listen(const char *folder, const char *name);
int annb_socket_connect(const char *folder, const char *name);

#endif
