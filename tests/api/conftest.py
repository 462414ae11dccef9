from types import SimpleNamespace

import httpx
import pytest

from harness.command import Command
from harness.servers import serving
from redline.client import Client


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    local = Command(tmp_path_factory.mktemp("server"))
    token = local("token", "create", "admin", "--admin").strip()
    with serving(local) as url:
        headers = {"Authorization": f"Bearer {token}"}
        http = httpx.Client(base_url=f"{url}/api/v1", headers=headers, timeout=120)
        yield SimpleNamespace(url=url, token=token, http=http, client=Client(url, token), local=local)


@pytest.fixture(scope="package")
def finished(server):
    experiment = server.client.submit({"sweep": {"seed": [0, 1]}})
    assert list(server.client.watch(experiment.id))[-1].done == 2
    return server.client.experiment(experiment.id)
