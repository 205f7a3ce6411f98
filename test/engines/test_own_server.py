"""The user's own server is left as it was, and its password goes nowhere."""

import json
import signal
import time

import kills
import numpy as np
import pytest
import runs
from own_servers import PASSWORD
from runs import ENDLESS, PATIENCE, one_build
from support import wait_for, write_dataset


@pytest.fixture
def server(servers, engine):
    server = servers(engine)
    settings = server.settings()
    yield server
    assert server.tables() == ["items"]
    assert server.settings() == settings


def at(address):
    return "--option", f"server={address}"


def our_table(server):
    return wait_for(lambda: [name for name in server.tables() if name != "items"], PATIENCE)[0]


def assert_secret(host, secret, *outputs):
    assert not [text for text in outputs if secret in text]
    for path in host.folder.rglob("*"):
        assert secret not in str(path)
        assert not path.is_file() or secret.encode() not in path.read_bytes(), path


def test_a_password_in_the_address_goes_nowhere(host, dataset, server):
    address = server.address(PASSWORD.replace("-", "%2D"))
    arguments = (*one_build(server.engine, dataset), *at(address), "--workload", "search,churn")
    done = host.run(*arguments, "--verbose")
    records = host.records(*arguments)
    assert_secret(host, PASSWORD.partition("-")[0], done.stdout, done.stderr, str(records))
    for record in records:
        assert record["recall"] > 0.95 and "server_not_controlled" in record["flags"]
        assert record["peak_bytes"] is None and record["index_bytes"] > 0
        assert str(server.port) in record["plugin"]["version"]


def test_the_usual_variable_gives_the_password(host, dataset, server):
    arguments = (*one_build(server.engine, dataset), *at(server.socket_address()))
    (record,) = host.records(*arguments, env={server.password_variable: PASSWORD})
    assert record["status"] == "ok"
    (record,) = host.records(*arguments, env={server.password_variable: "guessed"}, status=1)
    assert record["status"] == "failed"
    assert_secret(host, PASSWORD)
    assert_secret(host, "guessed")


@pytest.mark.parametrize("engine", ["pgvector", "mariadb"])
def test_the_usual_file_gives_the_password(host, dataset, server):
    (host.folder / ".my.cnf").write_text(f"[client]\npassword={PASSWORD}\n")
    (host.folder / ".pgpass").write_text(f"*:*:*:*:{PASSWORD}\n")
    (host.folder / ".pgpass").chmod(0o600)
    arguments = (*one_build(server.engine, dataset), *at(server.address()))
    assert host.records(*arguments, env={"HOME": str(host.folder)})[0]["status"] == "ok"


def test_the_table_goes_when_the_host_is_killed(host, large_dataset, server):
    arguments = (*one_build(server.engine, large_dataset), *at(server.address(PASSWORD)))
    with runs.started(host, *arguments, *ENDLESS) as run:
        our_table(server)
        time.sleep(0.5)
        processes = kills.descendants(run.pid)
        assert not [each for each in processes if PASSWORD in kills.read(each, "cmdline")]
    wait_for(lambda: not any(map(kills.is_alive, processes)), PATIENCE)
    wait_for(lambda: server.tables() == ["items"], PATIENCE)


def test_a_dead_server_gives_a_failed_record(host, dataset, engine):
    address = f"{'host' if engine == 'pgvector' else 'socket'}=/proc/self/none password={PASSWORD}"
    (record,) = host.records(*one_build(engine, dataset), *at(address), status=1)
    assert record["status"] == "failed" and "/proc/self/none" in record["error"]
    assert_secret(host, PASSWORD)


def test_a_bad_address_is_not_quoted(host, dataset, server):
    for password, status in [("hid@den", 2), ("hid/den", 2), ("hidden@127.0.0.1:x%zz/", None)]:
        address = server.address(password) if status else f"{server.scheme}://me:{password}"
        done = host.run(*one_build(server.engine, dataset), *at(address), status=status or 1)
        assert "--option server" in done.stderr
        assert_secret(host, "hid", done.stdout, done.stderr)


@pytest.mark.parametrize("engine", ["pgvector"])
def test_wide_vectors_are_stored_plain(host, server):
    train = np.random.default_rng(3).normal(size=(200, 1536))
    dataset = write_dataset(host.folder / "wide.hdf5", train)
    arguments = (*one_build("pgvector", dataset), *at(server.address(PASSWORD)), *ENDLESS)
    with runs.started(host, *arguments) as run:
        runs.await_line(run, "built")
        (sizes,) = server.ask(
            "SELECT pg_relation_size(oid), coalesce(pg_relation_size(reltoastrelid), 0) "
            f"FROM pg_class WHERE relname = '{our_table(server)}'"
        )
        run.send_signal(signal.SIGINT)
        run.communicate(timeout=PATIENCE)
    in_the_table, toasted = map(int, sizes.split("|"))
    assert in_the_table >= train.size * 4 and toasted == 0


@pytest.mark.parametrize("engine", ["pgvector"])
def test_half_precision_rounds_as_numpy_does(host, server):
    random = np.random.default_rng(4)
    train = random.normal(size=(30, 100)) * 2.0 ** random.integers(-28, 13, size=(30, 100))
    # Ties in both directions, among normal and subnormal numbers, and the largest that fits.
    train[0, :7] = 2049, 2051, 2**-25, 3 * 2**-25, 2**-14 - 2**-25, 65519, 0
    dataset = write_dataset(host.folder / "halves.hdf5", train)
    arguments = (*one_build("pgvector", dataset), *at(server.address(PASSWORD)), *ENDLESS)
    with runs.started(host, *arguments, "--args", "{precision: half}") as run:
        runs.await_line(run, "built")
        rows = server.ask(f"SELECT v FROM {our_table(server)} ORDER BY id")
        run.send_signal(signal.SIGINT)
        run.communicate(timeout=PATIENCE)
    stored = np.array([json.loads(row) for row in rows], dtype="f4")
    assert np.array_equal(stored, train.astype("f4").astype("f2"))


@pytest.mark.parametrize("engine", ["pgvector"])
def test_the_server_may_close_our_idle_connection(host, dataset, server):
    arguments = (*one_build("pgvector", dataset), *at(server.address(PASSWORD)))
    workloads = ("--workload", "concurrency,churn", "--clients", 1, "--duration", 1)
    with runs.started(host, *arguments, *workloads, "--churn", 0.1) as run:
        runs.await_line(run, "built")
        run.send_signal(signal.SIGSTOP)
        server.ask(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE state = 'idle' "
            "AND application_name LIKE 'annb%' AND query LIKE '%pg_total_relation_size%'"
        )
        run.send_signal(signal.SIGCONT)
        records = runs.finish(run, status=0)
    assert records[-1]["rebuild_kind"] == "repair"
    assert all(record["index_bytes"] for record in records)


@pytest.mark.parametrize("engine", ["redis"])
def test_a_table_that_cannot_be_dropped_is_named(host, dataset, server):
    server.ask("ACL SETUSER hoarder on nopass allkeys +@all -unlink")
    address = server.address("any").replace("default", "hoarder")
    done = host.run(*one_build("redis", dataset), *at(address))
    table = our_table(server)
    server.ask(f"DEL {table}")
    assert f"{table} may be left on your server" in done.stderr


@pytest.mark.parametrize("engine", ["redis"])
@pytest.mark.parametrize(
    ("thread", "clients", "threaded"),
    [("always", 1, True), ("when_shared", 1, False), ("when_shared", 2, True), ("never", 2, False)],
)
def test_when_a_search_starts_a_thread(host, dataset, server, thread, clients, threaded):
    arguments = one_build("redis", dataset, f"{{ef: 100, thread: {thread}}}")
    workload = ("--workload", "concurrency", "--clients", clients, "--duration", 0.1)
    server.ask("CONFIG SET slowlog-log-slower-than 0")
    try:
        host.run(*arguments, *workload, *at(server.address(PASSWORD)), "--rows", 200)
    finally:
        server.ask("CONFIG SET slowlog-log-slower-than 10000")
    newest_first = "".join(server.ask("--no-raw SLOWLOG GET 50"))
    assert ("NOTHREAD" in newest_first.split('"VSIM"')[1]) != threaded


@pytest.mark.parametrize("engine", ["pgvector"])
def test_the_extension_is_not_ours_to_create(host, dataset, server):
    address = server.address(PASSWORD).replace("/postgres", "/template1")
    done = host.run(*one_build("pgvector", dataset), *at(address), "--dry-run")
    assert "CREATE EXTENSION vector" in done.stdout + done.stderr


@pytest.mark.parametrize("engine", ["mariadb"])
def test_a_query_cache_answers_nothing(host, dataset, server):
    host.run(*one_build("mariadb", dataset), *at(server.address(PASSWORD)))
    assert server.ask("SHOW GLOBAL STATUS LIKE 'Qcache_hits'") == ["Qcache_hits\t0"]


@pytest.mark.parametrize("engine", ["redis"])
def test_a_server_that_would_evict_is_refused(host, dataset, server):
    arguments = (*one_build("redis", dataset), *at(server.address(PASSWORD)))
    assert host.records(*arguments)[0]["status"] == "ok"
    server.ask("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru")
    try:
        # The first record does not stand in, since the server's settings are part of its identity.
        (record,) = host.records(*arguments, status=1)
    finally:
        server.ask("CONFIG SET maxmemory 0 maxmemory-policy noeviction")
    assert "allkeys-lru" in record["error"]
