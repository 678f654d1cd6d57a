"""What the devices make of a command: they keep bounds and rates, and take one only in their turn."""

from dataclasses import dataclass

from gpmpc._jit.arrays import Array
from gpmpc._jit.binding import compiled_method
from gpmpc.problem.constraints import clip, reachable
from gpmpc.problem.schedules import row_at
from gpmpc.problem.task import Task


@dataclass(frozen=True)
class Actuators:
    task: Task
    previous: Array  # (devices, inputs) before the first step
    wanted: Array  # (devices, inputs)
    inputs: Array  # (devices, steps, inputs)

    @compiled_method
    def follow(self, step: int) -> float:
        """Fill this step's `inputs`. Gives their distance from those `wanted`, which is not finite if those are not."""
        task, wanted, inputs = self.task, self.wanted, self.inputs
        row, distance = row_at(step, task.price), 0.0
        for d in range(len(wanted)):
            for i in range(wanted.shape[1]):
                last = inputs[d, step - 1, i] if step else self.previous[d, i]
                bounds = reachable(last, last, task.rate[i], task.input_lower[d, row, i], task.input_upper[d, row, i])
                inputs[d, step, i] = clip(last if step % task.command_period[d] else wanted[d, i], *bounds)
                distance += abs(inputs[d, step, i] - wanted[d, i])
        return distance
