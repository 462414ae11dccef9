"""Turns every simulator's image rows into line points: `python -m redline_services.perception`."""

from functools import partial
from typing import Any

from redline.driving.sensors.vision import points_in_rows
from redline.runtime.service import log_as_json, show_life
from redline_ros import messages
from redline_ros.graph import PERCEPTION, ask, master_uri
from redline_ros.node import publisher, start_node, stay_with_master, subscriber
from redline_ros.ros import Image, PolygonStamped


def _answer(points: Any, image: Any) -> None:
    points.publish(messages.points_message(image.header, points_in_rows(messages.rgb_pixels(image))))


def _follow_cameras(served: dict[str, tuple[Any, Any]]) -> None:
    topics = ask(master_uri(), "getPublishedTopics", "")
    if topics is None:
        return
    namespaces = {topic.removesuffix(messages.ROWS) for topic, _ in topics if topic.endswith(messages.ROWS)}
    for namespace in namespaces - served.keys():
        points = publisher(namespace + messages.POINTS, PolygonStamped)
        served[namespace] = (
            points,
            subscriber(namespace + messages.ROWS, Image, partial(_answer, points)),
        )
    for namespace in served.keys() - namespaces:
        for topic in served.pop(namespace):
            topic.unregister()
    show_life()


if __name__ == "__main__":
    log_as_json()
    start_node(PERCEPTION)
    stay_with_master(partial(_follow_cameras, {}))
