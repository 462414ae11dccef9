"""Between our values and ROS's standard messages."""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from redline.driving.vehicles.base import Control
from redline.errors import UserError
from redline_ros.ros import (
    Header,
    Image,
    Point,
    Point32,
    Polygon,
    PolygonStamped,
    Pose,
    Quaternion,
    Twist,
    rospy,
)

Planar = tuple[float, float, float]
# Topics, under a simulator's namespace.
STEP, ODOMETRY, SCAN = "step", "odom", "laser/scan"
FRAME, ROWS, POINTS = "cameraL/image_raw", "cameraL/rows", "cameraL/line_points"
_CHANNELS = {"rgb8": (3, [0, 1, 2]), "bgr8": (3, [2, 1, 0]), "rgba8": (4, [0, 1, 2]), "bgra8": (4, [2, 1, 0])}


def header(nanoseconds: int, frame: str = "") -> Any:
    return Header(stamp=rospy.Time(*divmod(nanoseconds, 10**9)), frame_id=frame)


def pose_message(x: float, y: float, yaw: float) -> Any:
    return Pose(Point(x, y, 0), Quaternion(0, 0, math.sin(yaw / 2), math.cos(yaw / 2)))


def planar_pose(pose: Any) -> Planar:
    return pose.position.x, pose.position.y, 2 * math.atan2(pose.orientation.z, pose.orientation.w)


def image_message(nanoseconds: int, rgb: np.ndarray[Any, Any]) -> Any:
    height, width = rgb.shape[:2]
    return Image(header(nanoseconds, "camera"), height, width, "rgb8", 0, 3 * width, rgb.tobytes())


def points_message(stamped: Any, columns: np.ndarray[Any, Any]) -> Any:
    """A point for each row of an image: x is the line's column or -1, and y is the row."""
    return PolygonStamped(stamped, Polygon([Point32(x, y, 0) for y, x in enumerate(columns.tolist())]))


def rgb_pixels(image: Any) -> np.ndarray[Any, Any]:
    if image.encoding not in _CHANNELS:
        raise UserError(f"the image is {image.encoding}; it should be one of {', '.join(_CHANNELS)}")
    depth, order = _CHANNELS[image.encoding]
    if not 0 < depth * image.width <= image.step or not 0 < image.height * image.step == len(image.data):
        raise UserError(
            f"the image has {len(image.data)} bytes, which do not make {image.width}x{image.height} pixels "
            f"of {image.encoding} at {image.step} bytes a row"
        )
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)[:, : depth * image.width]
    pixels = rows.reshape(image.height, image.width, depth)
    return pixels if image.encoding == "rgb8" else np.ascontiguousarray(pixels[..., order])


def command_in(twist: Any, controls: Sequence[Control]) -> tuple[float, ...]:
    return tuple(attrgetter(control.twist_field)(twist) for control in controls)


def twist_message(command: Sequence[float], controls: Sequence[Control]) -> Any:
    """A control that the command leaves out is zero."""
    twist = Twist()
    for control, value in zip(controls, command, strict=False):
        part, axis = control.twist_field.split(".")
        setattr(getattr(twist, part), axis, value)
    return twist
