"""The `gazebo` commands, for running it without Docker."""

from pathlib import Path
from typing import Annotated

import typer

from redline_cli.common import AsJson, RunId, find_track, open_lab, print_json, read_upload

app = typer.Typer(help="Run Gazebo and ROS nodes on this machine.", no_args_is_help=True)
frames = typer.Typer()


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
    from redline import camera
    from redline.scene import Scene
    from redline.spec.options import FreeRun
    from redline_cli.supervisor import supervise_ros

    circuit = find_track(FreeRun.checked(track=track, car=car, look=look).track)
    with supervise_ros():
        from redline_ros.simulator_node import serve

        serve("/F1ROS", Scene(circuit, car, look, frame=(camera.WIDTH_PX, camera.HEIGHT_PX), laser=True))


@app.command()
def drive(
    run_id: RunId,
    image: Annotated[str, typer.Option(help="A sensor_msgs/Image topic.")] = "/F1ROS/cameraL/image_raw",
    command: Annotated[str, typer.Option(help="A geometry_msgs/Twist topic.")] = "/F1ROS/cmd_vel",
) -> None:
    """Drive with a stored policy from an image topic, until Ctrl-C."""
    from redline.policy import Policy
    from redline_ros import driver_node

    driver_node.drive(Policy.from_npz(open_lab().policy_file(run_id)), image, command)


@frames.command()
def perceive(
    file: Annotated[Path, typer.Argument(help="A camera frame.")],
    row: Annotated[
        list[int] | None, typer.Option(help="A row below the horizon. [default: 10, 60, 110]")
    ] = None,
    overlay: Annotated[Path | None, typer.Option(help="Write a PNG of what was found.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find the line in a picture."""
    from base64 import b64decode

    from redline.spec.options import FrameOptions
    from redline_cli.tables import print_table

    options = FrameOptions.checked(rows=row) if row else FrameOptions()
    found = open_lab().perceive(read_upload(file), options)
    if overlay:
        overlay.write_bytes(b64decode(found.overlay_png))
    if as_json:
        print_json(found)
    else:
        print_table(("row", "column", "sector"), zip(found.rows, found.points, found.state, strict=True))
