"""A lab server's REST API, with the methods of the embedded lab."""

import ipaddress
import json
import secrets
import socket
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, TypeAdapter

from redline import errors
from redline.driving.tracks.table_file import read_table, read_walls
from redline.driving.tracks.track import Track
from redline.errors import UnavailableError, UserError
from redline.formats.arrays import Array, unpack
from redline.lab import Lab, evaluate_in_queue
from redline.results import (
    UNFINISHED,
    Episodes,
    Experiment,
    ExperimentSummary,
    Explanation,
    LabStatus,
    Lap,
    Method,
    Perceived,
    Placing,
    Progress,
    QTable,
    Reliability,
    Run,
    SweepSize,
    Token,
    TrackInfo,
    Turn,
)
from redline.spec.laps import LapRequest
from redline.spec.options import FrameOptions, ImportOptions, Listing, PolicyOptions, Ranking, TokenRequest
from redline.spec.questions import Question

if TYPE_CHECKING:
    from redline.driving.foreign.tables import ForeignTable

Result = TypeVar("Result")
_ERRORS = {status: kind for kind, status in errors.STATUSES.items()} | {401: errors.ForbiddenError}
_SUBMIT_TRIES = 3
# How long we wait for a busy server, and `watch` for one that has gone, as in a reboot.
_PATIENCE_SECONDS = 600


def _path(*parts: str) -> str:
    for part in parts:
        if "/" in part or not part.strip("."):
            raise errors.NotFoundError(f"nothing is named '{part}'")
    return "/".join(quote(part) for part in parts)


def _check(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    response.read()
    if response.headers.get("content-type") != "application/json":
        raise UnavailableError(f"{response.url} answered {response.status_code} {response.reason_phrase}")
    kind = _ERRORS.get(response.status_code, UserError if response.is_client_error else UnavailableError)
    problem = response.json()
    if field := problem.get("field"):
        raise errors.FieldError(field, problem["detail"].removeprefix(f"{field}: "))
    raise kind(problem.get("detail"))


def _is_this_machine(host: str) -> bool:
    try:
        # Unlike `ipaddress`, this reads short forms such as 127.1.
        host = socket.inet_ntoa(socket.inet_aton(host)) if host[:1].isdigit() else host
        address = ipaddress.ip_address(host)
    except (OSError, ValueError):
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


class Client(Lab):
    """A `Lab` on a server, which documents each method.

    `server` is a URL such as `http://localhost:8000`, and `token` comes from `redline token create`.
    """

    def __init__(self, server: str, token: str) -> None:
        self._server = server.strip().rstrip("/")
        token = token.strip()
        if not self._server.startswith(("http://", "https://")):
            raise UserError(f"the server should be a URL such as http://localhost:8000, not '{server}'")
        if not (token and token.isascii() and token.isprintable()):
            raise errors.ForbiddenError("a server needs a token: set REDLINE_TOKEN to one")
        try:
            # Given a transport, httpx ignores the environment's proxies, which would see the token.
            transport = httpx.HTTPTransport() if _is_this_machine(httpx.URL(self._server).host) else None
            self._http = httpx.Client(
                base_url=f"{self._server}/api/v1/",
                headers={"Authorization": f"Bearer {token}"},
                timeout=httpx.Timeout(120, connect=5),
                transport=transport,
            )
        except httpx.InvalidURL as error:
            raise UserError(f"the server '{server}' is not a valid URL: {error}") from None
        except (ImportError, ValueError) as error:
            raise UserError(f"cannot use the proxy that the environment names: {error}") from None

    def close(self) -> None:
        self._http.close()

    def _send(
        self, method: str, *path: str, query: BaseModel | None = None, **options: Any
    ) -> httpx.Response:
        params = query.model_dump(exclude_none=True) if query else None
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                response = self._http.request(method, _path(*path), params=params, **options)
            except httpx.TransportError as error:
                raise UnavailableError(f"cannot reach {self._server}: {error}") from None
            pause = response.headers.get("retry-after", "")
            if (
                response.status_code != 503
                or not pause.isdecimal()
                or time.monotonic() + int(pause) > deadline
            ):
                return _check(response)
            # At random, so that a refused crowd does not come back together.
            time.sleep(int(pause) * secrets.SystemRandom().uniform(1, 1.5))

    def _ask(self, shape: type[Result], method: str, *path: str, **options: Any) -> Result:
        response = self._send(method, *path, **options)
        return TypeAdapter(shape).validate_json(response.content)

    def _post_experiment(self, shape: type[Result], body: Any, *path: str, **headers: str) -> Result:
        # YAML reads a name such as 2027-01-04 as a date.
        content = json.dumps(body, default=str)
        headers["Content-Type"] = "application/json"
        return self._ask(shape, "POST", "experiments", *path, content=content, headers=headers)

    def validate(self, body: Any) -> SweepSize:
        return self._post_experiment(SweepSize, body, "validate")

    def submit(self, body: Any, idempotency_key: str | None = None) -> Experiment:
        # A lost answer is asked for again. The key keeps that from making a second experiment.
        headers = {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}
        for _ in range(_SUBMIT_TRIES - 1):
            try:
                return self._post_experiment(Experiment, body, **headers)
            except UnavailableError:
                time.sleep(0.5)
        return self._post_experiment(Experiment, body, **headers)

    def import_policy(self, table: "ForeignTable") -> Experiment:
        return self._ask(Experiment, "POST", "policies", json=table.model_dump())

    def watch(self, experiment_id: str) -> Generator[Progress, None, None]:
        # Reconnects, so as to outlast a restart of the server.
        heard = time.monotonic()
        while time.monotonic() - heard < _PATIENCE_SECONDS:
            try:
                with self._http.stream("GET", _path("experiments", experiment_id, "events")) as response:
                    for line in _check(response).iter_lines():
                        heard = time.monotonic()
                        if line.startswith("data:"):
                            progress = Progress.model_validate_json(line.removeprefix("data:"))
                            yield progress
                            if progress.state not in UNFINISHED:
                                return
            except (httpx.TransportError, UnavailableError):
                pass
            time.sleep(1)
        raise UnavailableError(f"lost touch with {self._server}; experiment {experiment_id} is kept there")

    def experiments(self, listing: Listing | None = None) -> list[ExperimentSummary]:
        return self._ask(list[ExperimentSummary], "GET", "experiments", query=listing)

    def experiment(self, experiment_id: str) -> Experiment:
        return self._ask(Experiment, "GET", "experiments", experiment_id)

    def progress(self, experiment_id: str) -> Progress:
        return self._ask(Progress, "GET", "experiments", experiment_id, "progress")

    def cancel(self, experiment_id: str) -> ExperimentSummary:
        return self._ask(ExperimentSummary, "POST", "experiments", experiment_id, "cancel")

    def resume(self, experiment_id: str) -> ExperimentSummary:
        return self._ask(ExperimentSummary, "POST", "experiments", experiment_id, "resume")

    def retry(self, experiment_id: str) -> ExperimentSummary:
        return self._ask(ExperimentSummary, "POST", "experiments", experiment_id, "retry")

    def delete(self, experiment_id: str) -> None:
        self._send("DELETE", "experiments", experiment_id)

    def run(self, run_id: str) -> Run:
        return self._ask(Run, "GET", "runs", run_id)

    def episodes(self, run_id: str) -> list[Episodes]:
        return self._ask(list[Episodes], "GET", "runs", run_id, "episodes")

    def policy_file(self, run_id: str) -> bytes:
        return self._send("GET", "runs", run_id, "policy").content

    def onnx_file(self, run_id: str) -> bytes:
        return self._send("GET", "runs", run_id, "policy", query=PolicyOptions(format="onnx")).content

    def q_table(self, run_id: str) -> QTable:
        return self._ask(QTable, "GET", "runs", run_id, "q-table")

    def evaluate(self, run_id: str, request: LapRequest) -> list[Lap]:
        if request.simulator == "fast":
            return self._ask(list[Lap], "POST", "runs", run_id, "evaluate", json=request.model_dump())
        return evaluate_in_queue(self, run_id, request)

    def explain(self, run_id: str, question: Question, frame: bytes | None = None) -> Explanation:
        if frame is None:
            return self._ask(Explanation, "POST", "runs", run_id, "explain", json=question.model_dump())
        return self._ask(
            Explanation, "POST", "runs", run_id, "explain", "frame", query=question, content=frame
        )

    def calibration(self, run_id: str) -> dict[Method, Reliability]:
        return self._ask(dict[Method, Reliability], "GET", "runs", run_id, "calibration")

    def match(self, run_id: str, number: int) -> list[Turn]:
        return self._ask(list[Turn], "GET", "runs", run_id, "matches", str(number))

    def perceive(self, frame: bytes, options: FrameOptions) -> Perceived:
        return self._ask(Perceived, "POST", "perception", query=options, content=frame)

    def path(self, run_id: str, request: LapRequest) -> Array:
        response = self._send("GET", "runs", run_id, "path", query=request)
        return unpack(response.content)["trace"]

    def trace(self, run_id: str, request: LapRequest) -> str:
        return self._send("GET", "runs", run_id, "trace", query=request).text

    def import_track(self, data: bytes, options: ImportOptions) -> TrackInfo:
        return self._ask(TrackInfo, "POST", "tracks", query=options, content=data)

    def delete_track(self, name: str) -> None:
        self._send("DELETE", "tracks", name)

    def tracks(self) -> list[TrackInfo]:
        return self._ask(list[TrackInfo], "GET", "tracks")

    def track(self, name: str) -> TrackInfo:
        return self._ask(TrackInfo, "GET", "tracks", name)

    def geometry(self, name: str) -> Track:
        data = self.track_csv(name).encode()
        return Track(read_table(data).points, self.track(name).stripe_m, read_walls(data))

    def track_csv(self, name: str) -> str:
        return self._send("GET", "tracks", name, "csv").text

    def leaderboard(self, track: str, ranking: Ranking) -> list[Placing]:
        return self._ask(list[Placing], "GET", "tracks", track, "leaderboard", query=ranking)

    def create_token(self, request: TokenRequest) -> Token:
        return self._ask(Token, "POST", "tokens", json=request.model_dump())

    def tokens(self) -> list[Token]:
        return self._ask(list[Token], "GET", "tokens")

    def revoke_token(self, token_id: str) -> None:
        self._send("DELETE", "tokens", token_id)

    def status(self) -> LabStatus:
        return self._ask(LabStatus, "GET", "status")
