"""The control problem: the goal, the task, its costs and the dynamics."""
