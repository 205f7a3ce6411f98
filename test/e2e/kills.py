"""Kills a command's processes at seeded random moments, reruns it, and looks at what is left.

ANNB_KILLS is the number of kills for each command, and ANNB_KILL_SEED gives other moments.
"""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import h5py
from support import wait_for

COUNT = int(os.environ.get("ANNB_KILLS", "2"))
SEED = os.environ.get("ANNB_KILL_SEED", "1")
VICTIMS = [["host"], ["keeper"], ["worker"], ["host"], ["keeper", "host"]]
DONE_ALL_OR_NONE = ("churn", "concurrency")
SIGNALS = [signal.SIGKILL] * 6 + [signal.SIGTERM, signal.SIGINT]


def read(process, name):
    """A file of /proc, or nothing if the process has gone."""
    with suppress(OSError):
        return Path(f"/proc/{process}/{name}").read_text(errors="replace")
    return ""


def children(process):
    threads = []
    with suppress(OSError):
        threads = os.listdir(f"/proc/{process}/task")
    lists = [read(process, f"task/{thread}/children") for thread in threads]
    return [int(child) for listed in lists for child in listed.split()]


def descendants(process):
    return [found for child in children(process) for found in (child, *descendants(child))]


def is_alive(process):
    return bool(read(process, "cmdline"))


def cast(host_id):
    """The processes of a run by their roles, or None while it has no worker."""
    for keeper in children(host_id):
        if "annb-worker" in read(keeper, "comm") and (below := children(keeper)):
            return {"host": host_id, "keeper": keeper, "worker": below[0]}
    return None


def shared_memory(processes):
    """The files in /dev/shm, and the ids of System V's segments, that these have mapped."""
    maps = "".join(read(process, "maps") for process in processes)
    return {*re.findall(r"/dev/shm/\S+", maps), *re.findall(r"(\d+) +/SYSV", maps)}


def all_shared_memory():
    segments = Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
    return {*map(str, Path("/dev/shm").iterdir()), *(line.split()[1] for line in segments)}


def data_files(host):
    """Every record and dataset that has its name, read to the last byte of its arrays."""
    for path in host.folder.rglob("[!.]*.h*5"):
        with h5py.File(path) as file:
            assert all(array[()] is not None for array in file.values() if hasattr(array, "shape"))
            yield json.loads(file.attrs.get("annb_record", "{}"))


def finished(host):
    return {
        record["identity"]: record
        for record in data_files(host)
        if record.get("status") == "ok" and "query_part" not in record
    }


def named_records(host):
    return {path.stem for path in host.results.rglob("[!.]*.h*5")}


def strike(run, victims, number):
    """Gives the run's processes at that moment, with their shared memory. None if it had ended."""
    roles = {"host": run.pid}
    while run.poll() is None and victims != ["host"] and not (roles := cast(run.pid)):
        time.sleep(0.001)
    if run.poll() is not None:
        return None
    processes = descendants(run.pid)
    memory = shared_memory(processes)
    for victim in victims:
        try:
            os.kill(roles[victim], number)
        except ProcessLookupError:
            return None
    return processes, memory


def assert_clean_end(host, run, victims, processes, memory):
    messages = run.communicate(timeout=120)[1]
    # A signal that comes before the host's first line of code ends it unasked.
    stopped = {130, *(-number for number in SIGNALS)} if "host" in victims else {1, 2}
    assert run.returncode in {0, *stopped}, messages
    if "host" in victims:
        wait_for(lambda: not host.processes() and not any(map(is_alive, processes)), 60)
    assert not host.processes() and not any(map(is_alive, processes))
    assert not memory & all_shared_memory()
    assert len(victims) > 1 or not list(host.scratch.iterdir())


def assert_rerun_mends(host, arguments, expected):
    before = finished(host)
    messages = host.run(*arguments).stderr
    assert not re.search("measured again|is built again|is not saved", messages), messages
    after = finished(host)
    assert set(after) == set(expected)
    for key, old in before.items():
        assert after[key] == old or old["workload"] in DONE_ALL_OR_NONE
    assert all(record.get("status", "ok") in ("ok", "unsupported") for record in data_files(host))
    assert [*host.folder.rglob(".*"), *host.folder.rglob("annb-scratch-*")] == []
    assert not host.processes() and not list(host.scratch.iterdir())
    if after:
        exported = [record for record in host.records("export") if record["status"] == "ok"]
        assert set(after) <= {r["identity"] for r in exported if not r["manifest_missing"]}


def empty(host):
    for path in host.folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    host.scratch.mkdir()


def torment(host, name, arguments, count=COUNT):
    """Each kill hits a run that starts from nothing. The moments span an undisturbed run."""
    chance = random.Random(f"{SEED} {name}")
    start = time.monotonic()
    host.run(*arguments)
    span = time.monotonic() - start
    expected = finished(host)
    first = chance.randrange(len(VICTIMS))
    hits = 0
    while hits < count:
        empty(host)
        victims = VICTIMS[(first + hits) % len(VICTIMS)]
        delay, number = chance.uniform(0, span), chance.choice(SIGNALS)
        with host.start(*arguments, stdout=subprocess.DEVNULL) as run:
            try:
                time.sleep(delay)
                seen = named_records(host)
                struck = strike(run, victims, number)
                if not struck:
                    span = (span + delay) / 2
                    continue
                print(f"{number.name} to {victims} after {delay:.3f} s")
                assert_clean_end(host, run, victims, *struck)
            finally:
                run.kill()
        assert seen <= named_records(host)
        assert_rerun_mends(host, arguments, expected)
        hits += 1
