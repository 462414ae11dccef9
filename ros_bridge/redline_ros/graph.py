"""Finding nodes through the ROS master. This needs no rospy, and every call has a time limit."""

import os
import xmlrpc.client
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx

SIMULATORS = "/redline/"
PERCEPTION = "/perception"
# A parameter under each simulator, so that a worker can see that it is busy without starting a node.
LEASED = "leased"
_SECONDS = 2.0
_CALLER = "/redline"
# ROS speaks plain HTTP, and loading certificates would slow every start.
_http = httpx.Client(
    timeout=_SECONDS, trust_env=False, verify=False, limits=httpx.Limits(max_keepalive_connections=0)
)


def master_uri() -> str:
    return os.environ.get("ROS_MASTER_URI") or "http://127.0.0.1:11311"


def ask(uri: str, method: str, *arguments: Any) -> Any:
    """The value from one of ROS's XML-RPC calls, or None if it failed."""
    try:
        answer = _http.post(uri, content=xmlrpc.client.dumps((_CALLER, *arguments), method))
        results: Any = xmlrpc.client.loads(answer.raise_for_status().text)[0]
    except httpx.HTTPError:
        return None
    code, _, value = results[0]
    return value if code == 1 else None


def _answers(node: str) -> bool:
    # The master goes on listing a node that was killed.
    uri = ask(master_uri(), "lookupNode", node)
    return bool(uri and ask(uri, "getPid"))


def survey() -> dict[str, list[str]]:
    """What is alive, by the name of its service. A simulator is given by its namespace."""
    state = ask(master_uri(), "getSystemState")
    if state is None:
        return {}
    nodes = sorted(
        {node for _, providers in state[2] for node in providers if node.startswith((SIMULATORS, PERCEPTION))}
    )
    with ThreadPoolExecutor(16) as pool:
        alive = [node for node, answers in zip(nodes, pool.map(_answers, nodes), strict=True) if answers]
    return {
        "ros-master": [master_uri()],
        "gazebo": [node for node in alive if node.startswith(SIMULATORS)],
        "perception": [node for node in alive if node == PERCEPTION],
    }
