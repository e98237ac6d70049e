import pytest

from tests.monitor.databases import postgres_server, sql


@pytest.fixture(scope="session")
def shared_postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def empty_postgres(shared_postgres):
    sql(shared_postgres.url, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return shared_postgres


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def log(request, tmp_path):
    """The place of a new log, of each kind."""
    return str(tmp_path / "log.db") if request.param == "sqlite" else request.getfixturevalue("empty_postgres").url
