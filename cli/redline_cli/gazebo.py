"""The `gazebo` commands, for running it without Docker."""

from typing import Annotated

import typer

from redline_cli.common import RunId, open_lab

app = typer.Typer(help="Run Gazebo and ROS nodes on this machine.", no_args_is_help=True)


@app.command()
def up(simulators: Annotated[int, typer.Option(min=1, max=64)] = 1) -> None:
    """Run a ROS master, perception and simulators for experiments, until Ctrl-C."""
    from redline_cli.supervisor import supervise_ros

    nodes = [["redline_ros.simulator_node", str(number + 1)] for number in range(simulators)]
    with supervise_ros(["redline_services.perception"], *nodes) as keep_alive:
        typer.echo("Gazebo is starting. Leave this running, and use `simulator: gazebo`.", err=True)
        keep_alive()


@app.command()
def free(track: str = "simple", car: str = "planar", look: str = "flat") -> None:
    """Run a car in real time under /F1ROS, for your own node to drive."""
    from redline.driving.fit import require_room
    from redline.driving.scene import Scene
    from redline.driving.sensors.camera import DEFAULT_CAMERA
    from redline.spec.laps import VEHICLES
    from redline.spec.options import FreeRun
    from redline_cli.supervisor import supervise_ros
    from redline_lab.connect import find_track

    circuit = find_track(FreeRun.checked(track=track, car=car, look=look).track)
    require_room(VEHICLES[car].body, track, circuit, "track")
    with supervise_ros():
        from redline_ros.simulator_node import serve

        serve(
            "/F1ROS",
            Scene(circuit, car, look, frame=(DEFAULT_CAMERA.width, DEFAULT_CAMERA.height), laser=True),
        )


@app.command()
def drive(
    run_id: RunId,
    image: Annotated[str, typer.Option(help="A sensor_msgs/Image topic.")] = "/F1ROS/cameraL/image_raw",
    command: Annotated[str, typer.Option(help="A geometry_msgs/Twist topic.")] = "/F1ROS/cmd_vel",
    clock: Annotated[str, typer.Option(help="A simulator's rosgraph_msgs/Clock topic.")] = "/clock",
) -> None:
    """Drive with a stored policy from an image topic, until Ctrl-C. Any fault stops the robot."""
    from redline.learning.policy import Policy
    from redline_ros import driver_node

    driver_node.drive(Policy.from_npz(open_lab().policy_file(run_id)), image, command, clock)
