# Q-learning on five laser sectors, round the maze.
name: turtlebot
car: turtlebot
