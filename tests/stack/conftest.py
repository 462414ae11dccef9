import secrets

import pytest

from harness.servers import Compose
from redline.client import Client
from redline_cli.containers import Stack


@pytest.fixture(scope="session")
def compose():
    with Compose(f"redline-test-{secrets.token_hex(3)}") as started:
        yield started


@pytest.fixture(scope="session")
def stack(compose):
    return Stack(compose.project)


@pytest.fixture(scope="session")
def token(compose):
    return compose.token("tester", "--admin")


@pytest.fixture(scope="session")
def client(compose, token):
    return Client(compose.url, token)
