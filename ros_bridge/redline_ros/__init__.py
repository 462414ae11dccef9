"""Gazebo behind ROS: the simulator's node, and the client that workers use.

`client` and `graph` run in a user's process and change nothing in it. Whatever imports `ros` is a node.
"""
