import pytest

from tests.http_server import Server
from tests.models.test_http import both_chances, decide


@pytest.fixture
def serve():
    started = []

    def start(fault=None, predict=decide):
        started.append(Server(predict, both_chances, fault))
        return started[-1]

    yield start
    for server in started:
        server.closing.set()
        server.stop()
