"""A real Slurm of one node, run by an ordinary user in namespaces that end with it."""

import os
import pwd
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support import wait_for
from workplace import AS_USER, IS_ROOT, NOBODY, own_folder

CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
PluginDir={plugins}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog={folder}/prolog
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
KillWait=2
MaxArraySize={largest_array}
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=1500 Features=fast
PartitionName=main Nodes=ALL Default=YES MaxTime=1-00:00:00
PartitionName=urgent Nodes=ALL PriorityTier=2
"""

# To hwloc and to our plugins, the odd tasks of such a run are on another kind of node.
PROLOG = """\
#!/bin/sh
if [ -n "$UNLIKE_NODES" ] && [ $((SLURM_ARRAY_TASK_ID % 2)) = 1 ]; then
    echo "export HWLOC_SYNTHETIC=package:1 core:1 pu:1"
    echo "export ANNB_ISA=baseline"
fi
"""

# Without a second address, name look-ups fail. The daemons and their jobs keep no capability.
DAEMONS = """\
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
plain="setpriv --inh-caps=-all --ambient-caps=-all"
$plain "$0/mungekey" --keyfile=munge.key
$plain "$0/munged" --force --key-file="$PWD/munge.key" --socket="$PWD/munge.sock" \\
    --pid-file="$PWD/munge.pid" --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
$plain "$(echo "$0"/slurmctld*)" -D &
$plain "$(echo "$0"/slurmd*)" -D -d "$(echo "$0"/slurmstepd*)" &
wait
"""


class Cluster:
    def __init__(self, place, config, process):
        self.env = {**place.env, "SLURM_CONF": str(config)}
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        first = wait_for(children.read_text).split()[0]
        self.entry = [*AS_USER, "nsenter", f"--target={first}", "--preserve-credentials"]
        self.entry += ["--user", "--net", "--uts"]

    def is_idle(self):
        command = [*self.entry, "sinfo", "--noheader", "--partition=main", "--format=%T"]
        return subprocess.run(command, env=self.env, capture_output=True).stdout == b"idle\n"


@contextmanager
def running(place, largest_array):
    folder = own_folder(place.folder / "slurm")
    config = folder / "slurm.conf"
    user = pwd.getpwuid(NOBODY if IS_ROOT else os.geteuid()).pw_name
    values = {"user": user, "folder": folder, "plugins": place.slurm_libraries}
    config.write_text(CONFIG.format(**values, largest_array=largest_array))
    (folder / "prolog").write_text(PROLOG)
    (folder / "prolog").chmod(0o755)
    command = [*AS_USER, "setpriv", "--pdeathsig=KILL", "unshare", "--user", "--map-current-user"]
    command += ["--keep-caps", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
    command += ["sh", "-c", DAEMONS, place.debian / "sbin"]
    env = {**place.env, "SLURM_CONF": str(config)}
    with (
        open(folder / "log", "w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            cluster = Cluster(place, config, process)
            wait_for(lambda: process.poll() is not None or cluster.is_idle())
            assert process.poll() is None, (folder / "log").read_text()
            yield cluster
        finally:
            process.kill()
