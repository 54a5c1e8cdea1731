"""The three real databases that `export sql` writes for, behind one small interface."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import duckdb
from chdb import session


class Database(Protocol):
    def run(self, script: str) -> None:
        """Runs statements, and raises RuntimeError at the first that fails."""

    def load(self, table: str, file: Path) -> None:
        """Inserts a CSV file in its order. Its header names the columns."""

    def save(self, query: str, file: Path) -> None:
        """Writes the answer as a CSV file."""


def header(file: Path) -> str:
    with file.open(encoding="utf-8") as lines:
        return ", ".join(f'"{name}"' for name in next(lines).strip().split(","))


class DuckDb:
    def __init__(self) -> None:
        self._db = duckdb.connect()
        self._db.execute("set timezone = 'Asia/Kolkata'")

    def run(self, script: str) -> None:
        try:
            self._db.execute(script)
        except duckdb.Error as error:
            if "begin;" in script:
                self._db.execute("rollback")
            raise RuntimeError(error) from error

    def load(self, table: str, file: Path) -> None:
        self.run(f"copy {table} ({header(file)}) from '{file}' (header, auto_detect false)")

    def save(self, query: str, file: Path) -> None:
        self.run(f"copy ({query}) to '{file}'")


class PostgreSql:
    def __init__(self, socket: Path) -> None:
        self._psql = ["psql", "-qX", "-h", str(socket), "-U", "test", "-d", "postgres"]
        self.run("drop schema public cascade; create schema public")

    def run(self, script: str) -> None:
        command = [*self._psql, "-v", "ON_ERROR_STOP=1"]
        zoned = os.environ | {"PGTZ": "Asia/Kolkata", "PGCLIENTENCODING": "UTF8"}
        done = subprocess.run(command, input=script.encode(), capture_output=True, env=zoned)
        if done.returncode:
            raise RuntimeError(done.stderr.decode())

    def load(self, table: str, file: Path) -> None:
        self.run(f"\\copy {table} ({header(file)}) from '{file}' csv header")

    def save(self, query: str, file: Path) -> None:
        self.run(f"\\copy ({query}) to '{file}' csv header")


class ClickHouse:
    def __init__(self) -> None:
        untyped: Any = session
        self._db = untyped.Session()
        self.run("drop database if exists test; create database test; use test")
        self.run("set date_time_input_format = 'best_effort', precise_float_parsing = 1")
        self.run("set input_format_csv_trim_whitespaces = 0, format_csv_null_representation = ''")

    def run(self, script: str) -> None:
        self._db.query(script)

    def load(self, table: str, file: Path) -> None:
        self.run(f"insert into {table} ({header(file)}) from infile '{file}' format CSVWithNames")

    def save(self, query: str, file: Path) -> None:
        file.write_bytes(self._db.query(query, "CSVWithNames").bytes())


@contextmanager
def postgresql_server() -> Iterator[Path]:
    """Starts a server that listens only on a socket, and returns the folder of that."""
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)

        def run(*command: str) -> None:
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-D", "data", "-U", "test", "--no-sync", "--locale=C.UTF-8")
        options = f"-c listen_addresses= -c unix_socket_directories={folder} -c fsync=off"
        run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "start")
        try:
            yield folder
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")
