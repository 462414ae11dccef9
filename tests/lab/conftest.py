"""Each test here runs on the embedded lab, and on a `Client` of `redline serve`."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
from sqlalchemy import update

from harness.command import Command
from harness.servers import serving
from harness.workers import work_through
from redline.client import Client
from redline.results import User
from redline.spec.options import TokenRequest
from redline_db.database import Database
from redline_db.models import RunRow
from redline_lab.store_lab import StoreLab
from redline_ros.graph import survey

QUOTA = 20


@pytest.fixture(scope="module", params=["embedded", "client"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def folder(kind, tmp_path_factory):
    return tmp_path_factory.mktemp(kind)


@pytest.fixture(scope="module")
def database(folder):
    return Database.embedded(folder / "home")


@pytest.fixture
def fail_run(database):
    def fail(experiment_id, reason):
        with database.writing() as connection:
            its_runs = update(RunRow).filter_by(experiment_id=experiment_id)
            connection.execute(its_runs.values(state="failed", error=reason))

    return fail


@pytest.fixture(scope="module")
def labs(kind, folder, database):
    """One new store, as its admin sees it and as a guest does."""
    runner = partial(work_through, jobs=2)
    with closing(StoreLab(database, quota=QUOTA, survey_ros=survey, runner=runner)) as embedded:
        if kind == "embedded":
            yield embedded, replace(embedded, user=User(name="guest", admin=False))
            return
        admin_token = embedded.create_token(TokenRequest(user="local", admin=True))
        guest_token = embedded.create_token(TokenRequest(user="guest"))
        with (
            serving(Command(folder, REDLINE_QUOTA=str(QUOTA)), "--jobs", "2") as url,
            closing(Client(url, admin_token.secret)) as admin,
            closing(Client(url, guest_token.secret)) as guest,
        ):
            yield admin, guest


@pytest.fixture(scope="module")
def lab(labs):
    return labs[0]


@pytest.fixture(scope="module")
def guest(labs):
    return labs[1]
