/* What the worker sends to the supervisor, on its own or a plugin's behalf. */
#ifndef ANNB_WORKER_CHANNEL_H
#define ANNB_WORKER_CHANNEL_H

#include "protocol/message.h"

extern const ann_host annb_channel_host;

/* Any thread may call it. */
bool annb_channel_send(const annb_message *message);

#endif
