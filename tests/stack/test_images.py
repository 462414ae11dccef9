"""How `make up` chooses between the official images and stand-ins. A script plays Docker's part."""

import os
import shutil
import subprocess

import pytest

from harness.command import ROOT
from harness.servers import Compose

DOCKER = """#!/bin/sh
case $1 in
    image) grep -qxF "$3" present ;;
    pull) [ -e online ] || { [ -e flaky ] && mv flaky online; false; } ;;
esac
"""
OWN = "REDLINE_PORT=8123\n"


@pytest.fixture(scope="module", autouse=True)
def docker_with_compose():
    Compose.build()


@pytest.fixture
def choose(tmp_path):
    path = os.environ["PATH"]
    compose = f'PATH="{path}" exec "{ROOT}/deploy/compose" --file "{tmp_path}/docker-compose.yml" "$@"'
    scripts = {
        "bin/docker": DOCKER,
        "deploy/compose": f"#!/bin/sh\n{compose}\n",
        "deploy/stand-ins/build": "",
    }
    for name, text in scripts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    for name in ("docker-compose.yml", "deploy/choose-images"):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / ".env").write_text(OWN)
    (tmp_path / "present").touch()
    env = {name: value for name, value in os.environ.items() if not name.startswith("REDLINE_")}

    def run():
        script = tmp_path / "deploy" / "choose-images"
        subprocess.run([script], env=env | {"PATH": f"{tmp_path}/bin:{path}"}, check=True)
        return (tmp_path / ".env").read_text()

    return run


def test_stand_ins_last_only_until_a_registry_answers(choose, tmp_path):
    assert choose().count("=redline-stand-in/") == 4
    assert choose().count("=redline-stand-in/") == 4
    (tmp_path / "online").touch()
    assert choose() == OWN


def test_one_failed_pull_changes_nothing(choose, tmp_path):
    (tmp_path / "flaky").touch()
    assert choose() == OWN


def test_an_image_that_is_here_is_never_replaced(choose, tmp_path):
    (tmp_path / "present").write_text("postgres:15-bookworm\n")
    settings = choose()
    assert "REDIS" in settings
    assert "POSTGRES" not in settings


def test_an_operators_own_image_is_never_replaced(choose, tmp_path):
    own = "REDLINE_POSTGRES_IMAGE=postgres:18\n"
    (tmp_path / ".env").write_text(own)
    with pytest.raises(subprocess.CalledProcessError):
        choose()
    assert (tmp_path / ".env").read_text() == own
