"""Each task as the lab sees it: how its runs train, are evaluated and are explained."""

from redline.tasks.base import Task
from redline.tasks.cards import CardsTask
from redline.tasks.driving import DrivingTask

# By the `task` key. Their specs are in `TASK_SPECS`.
TASKS: dict[str, Task] = {"line_following": DrivingTask(), "chefs_hat": CardsTask()}
