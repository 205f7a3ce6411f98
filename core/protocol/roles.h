/* The words with which annb-worker is started when a container stands between it and the host.
 *
 *   --outside FOLDER COUNT REMOVAL... RUNTIME...
 *       Makes FOLDER, runs the command RUNTIME, and hands the host's channel to the worker that
 *       this starts. Before that it tells the host {"status", "keeper": that worker's process id}.
 *       At the end it runs the COUNT words of REMOVAL, if any, and removes FOLDER.
 *   --inside FOLDER [SERVER_FOLDER]
 *       Fetches the channel from FOLDER, and goes on as any worker does.
 *   --run PROGRAM ARGUMENT...
 *       Has the server's container run a command, and ends as that does.
 *
 * The worker in a server's container loads no plugin. It takes two commands of its own:
 *
 *   admit   folder    from then on, it runs what `--run` asks for
 *   pin               nothing but what every command does, which is to pin */
#ifndef ANNB_PROTOCOL_ROLES_H
#define ANNB_PROTOCOL_ROLES_H

#define ANNB_ROLE_OUTSIDE "--outside"
#define ANNB_ROLE_INSIDE "--inside"
#define ANNB_ROLE_RUN "--run"

#endif
