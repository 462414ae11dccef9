"""Real Gazebo over ROS without Docker: the real-time factor of training, and loading long circuits."""

from benchmarks.local_gazebo import local_gazebo
from benchmarks.speed.rows import Row, Timing, per_second
from benchmarks.timing import seconds
from harness.inputs import track_from, wavy_circuit
from redline.driving.scene import Scene
from redline.driving.spec import DEFAULT_PERIOD_S
from redline_ros.client import GazeboLease


def _rate(redline, steps):
    body = {"simulator": "gazebo", "steps": steps, "evaluate": {"tracks": []}}
    (run,) = redline.json("run", redline.file(body))["runs"]
    return run["steps"] / run["train_seconds"]


def _loading(metres):
    scene = Scene(track_from(wavy_circuit(metres)), rows=(60,))
    with GazeboLease() as lease:
        return Timing(seconds(lambda: lease.load(scene)))


def measure():
    with local_gazebo() as (redline, _):
        short, long = _rate(redline, 500), _rate(redline, 5000)
        yield Row(
            "Train in Gazebo: 500, 5,000 steps",
            "command",
            per_second(short),
            per_second(long),
            f"{per_second(1 / DEFAULT_PERIOD_S)}, real time",
            long * DEFAULT_PERIOD_S,
        )
        yield Row("Load a circuit into Gazebo: 5, 50 km", "library", _loading(5000), _loading(50_000))
