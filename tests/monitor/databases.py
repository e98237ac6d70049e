"""PostgreSQL and PgBouncer on loopback, and plain SQL on either kind of log."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.monitor_apps import listener

_USER = "postgres" if os.geteuid() == 0 else None  # neither server runs as root
_POOL = """
[databases]
* = host=127.0.0.1 port={server} user=monitor
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
"""


def _free_port():
    with listener() as free:
        return free.getsockname()[1]


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory() as folder:
        if _USER:
            shutil.chown(folder, _USER)
        yield folder


@contextmanager
def postgres_server():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    assert found[-1], "PostgreSQL is not installed. `make test-all` installs it."
    port = _free_port()
    with _folder() as folder:

        def run(program, *arguments, check=True):
            command = [Path(found[-1]).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=_USER, cwd=folder, check=check, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=monitor", "--no-sync")
        server = SimpleNamespace(
            port=port,
            url=f"postgresql://monitor:sesame@127.0.0.1:{port}/postgres",
            start=lambda: run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start"),
            stop=lambda: run("pg_ctl", "-m", "immediate", "stop", check=False),
        )
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def pgbouncer(server):
    """Pools by transaction, and refuses unknown start-up options, as it does by default. Yields the log's URL."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "PgBouncer is not installed. `make test-all` installs it."
    port = _free_port()
    with _folder() as folder:
        Path(folder, "pool.ini").write_text(_POOL.format(server=server.port, port=port))
        with subprocess.Popen([program, "-q", "pool.ini"], user=_USER, cwd=folder) as pool:
            try:
                while not _listens(port):
                    assert pool.poll() is None
                    time.sleep(0.02)
                yield f"postgresql://monitor@127.0.0.1:{port}/postgres"
            finally:
                pool.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _connect(log):
    if "://" not in str(log):
        return sqlite3.connect(log)
    import psycopg

    return psycopg.connect(log)


def sql(log, *statements):
    """Each is a text, or a text and its values. Returns the rows of the last."""
    with closing(_connect(log)) as connection:
        for statement in statements:
            text, *values = [statement] if isinstance(statement, str) else statement
            cursor = connection.execute(text.replace("?", "%s") if "://" in str(log) else text, values)
        rows = cursor.fetchall() if cursor.description else None
        connection.commit()
    return rows


@contextmanager
def locked(log):
    with closing(_connect(log)) as connection:
        tables = ", ".join(f"evenhand_{name}" for name in ("format", "holds", "requests", "events"))
        connection.execute(f"LOCK {tables}" if "://" in str(log) else "BEGIN EXCLUSIVE")
        yield


def age(log, days):
    """Makes all that the log holds older."""
    seconds = days * 86_400
    updates = [f"UPDATE evenhand_{name} SET time = time - {seconds}" for name in ("events", "holds", "runs", "alarms")]
    updates.append(f"UPDATE evenhand_holds SET reviewed = reviewed - {seconds}")
    sql(log, *updates, f"UPDATE evenhand_counts SET minute = minute - {seconds // 60}")
