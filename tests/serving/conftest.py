import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from serving import kit

import nextpick
from nextpick.serving.app import create_app
from nextpick.serving.service import Service
from nextpick.serving.store import Store


@pytest.fixture(scope="session")
def trained():
    @cache
    def train(name, users=40):
        settings = {"epochs": 2} if "epochs" in nextpick.models.find(name).Config.model_fields else {}
        return nextpick.train(kit.events(users), name, items=kit.catalogue(), settings=settings, device="cpu")

    return train


@pytest.fixture
def folder(trained, tmp_path):
    trained("transitions").save(tmp_path / "model")
    return tmp_path / "model"


class Postgres:
    """A server of our own, on a socket in its own folder. It refuses to run as root."""

    def __init__(self, home):
        self.programs = Path(kit.program("initdb", Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
        self.home, self.account = home, "postgres" if os.geteuid() == 0 else None
        if self.account:
            shutil.chown(home, self.account)
        self.run("initdb", "-D", "data", "-U", "test", "-E", "UTF8", "--locale=C", "--auth=trust", "--no-sync")
        self.start()

    def run(self, name, *arguments):
        subprocess.run([self.programs / name, *arguments], cwd=self.home, user=self.account, check=True)

    def start(self):
        self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-F -h '' -p 5432 -k {self.home}")

    def stop(self):
        self.run("pg_ctl", "stop", "-D", "data", "-m", "fast")

    def new_database(self):
        import psycopg

        name = f"test{uuid.uuid4().hex}"
        with psycopg.connect(host=self.home, port=5432, user="test", dbname="postgres", autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")  # a database is hundreds of files
        return f"postgresql://test:s3cret@/postgres?host={self.home}&port=5432&options=-csearch_path%3D{name}"


@pytest.fixture(scope="session")
def postgres():
    with tempfile.TemporaryDirectory() as home:  # pytest's own folders are closed to other accounts
        yield (server := Postgres(home))
        server.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    return (
        str(tmp_path / "store.db") if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    )


@pytest.fixture
def start(folder, tmp_path, monkeypatch):
    """Start a worker in this process. Several on one database are what `--workers` makes."""
    monkeypatch.setattr("nextpick.serving.service.LOOK_EVERY", 0.02)
    with ExitStack() as running:

        def start_worker(db=tmp_path / "store.db", key=None):
            app = create_app(Service(folder, Store(db, create=True)), key)
            return running.enter_context(TestClient(app, base_url="http://127.0.0.1:8000"))

        yield start_worker


@pytest.fixture
def client(start):
    return start()
