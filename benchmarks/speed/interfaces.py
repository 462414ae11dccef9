"""The four ways to use Redline. Each has a lab, and times an action that is given it."""

import sqlite3
import statistics
from contextlib import closing
from types import SimpleNamespace

from benchmarks.speed.rows import Timing
from benchmarks.timing import seconds, whole_command
from harness.command import Command, finish
from redline.client import Client
from redline_cli.containers import Stack
from redline_db.database import Database
from redline_lab.store_lab import StoreLab

# Anything slower than this is timed once.
_LONG_SECONDS = 12
_REPEATS_SECONDS = 2


class Interface:
    def __init__(self, lab, folder):
        folder.mkdir(exist_ok=True)
        self.lab, self.folder = lab, folder
        # The ids that earlier features leave for later ones.
        self.made = SimpleNamespace()

    def once(self, action):
        """Seconds, and peak megabytes where they are known."""
        return seconds(lambda: action(self)), None

    def time(self, action, before=None, after=None):
        tries = []
        while len(tries) < 2 or (len(tries) < 6 and sum(each for each, _ in tries[1:]) < _REPEATS_SECONDS):
            if before:
                before(self)
            tries.append(self.once(action))
            if after:
                after(self)
            if tries[0][0] > _LONG_SECONDS:
                break
        cold, *later = (each for each, _ in tries)
        return Timing(cold, statistics.median(later) if later else None, tries[-1][1])


class Library(Interface):
    def __init__(self, folder):
        super().__init__(StoreLab(Database.embedded(folder / "home")), folder)

    def finish(self, body):
        return finish(self.lab, body)

    def sql(self, script):
        with closing(sqlite3.connect(self.lab.database.engine.url.database)) as connection:
            connection.executescript(script)


class CommandLine(Library):
    """An action gives the command's arguments."""

    def __init__(self, folder):
        super().__init__(folder)
        self.redline = Command(folder)

    def once(self, action):
        return whole_command(self.redline, *action(self))


class Rest(Interface):
    def __init__(self, folder, compose):
        self.url, self.token = compose.url, compose.token("bench", "--admin")
        super().__init__(Client(self.url, self.token), folder)
        self.stack = Stack(compose.project)
        self.sql = self.stack.sql

    def finish(self, body):
        experiment = self.lab.submit(body).id
        list(self.lab.watch(experiment))
        return self.lab.experiment(experiment)

    def get(self, path):
        return self.lab._http.get(path, timeout=600).raise_for_status()


class Pages(Interface):
    """Chromium, on what was made over REST."""

    def __init__(self, rest, page):
        super().__init__(rest.lab, rest.folder)
        self.made, self.page, self._url = rest.made, page, rest.url
        self.open(f"sign-in?token={rest.token}")

    def open(self, path, shows=None):
        """Until its pictures have loaded, and a part that its script fetches."""
        assert self.page.goto(f"{self._url}/{path}").ok
        if shows:
            self.page.wait_for_selector(shows)

    def press(self, button):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=button).click()
