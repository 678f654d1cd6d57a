"""An environment in its own process. A request is a seed, which resets it, or a list of inputs."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from numbers import Real
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from gpmpc.errors import InputError, suggest
from gpmpc.plants.outside.child import Link


def run(link: Link, environment: str, file: str | None, arguments: dict[str, Any]) -> None:
    """First answers with the spaces, and then with (outputs, reward, terminated, truncated)."""
    env = _make(environment, file, arguments)
    link.at_end.callback(env.close)
    actions, observations = env.action_space, env.observation_space
    for kind, space in (("action", actions), ("observation", observations)):
        if not isinstance(space, gymnasium.spaces.Box):
            raise InputError(f"environment: its {kind} space is {space}, and only a Box can be used.")
    step_seconds = getattr(env.unwrapped, "dt", None)
    request = link.exchange(
        {
            "outputs": int(np.prod(observations.shape)),
            "bounds": np.column_stack([np.ravel(actions.low), np.ravel(actions.high)]).tolist(),
            "step_seconds": float(step_seconds) if isinstance(step_seconds, Real) and float(step_seconds) > 0 else 1.0,
            "steps": env.spec and env.spec.max_episode_steps,
        }
    )
    whole = np.issubdtype(actions.dtype, np.integer)
    while True:
        if isinstance(request, int):
            observation, reward, terminated, truncated = env.reset(seed=request)[0], 0.0, False, False
        else:
            action = np.array(np.rint(request) if whole else request, actions.dtype).reshape(actions.shape)
            observation, reward, terminated, truncated, _ = env.step(action)
        outputs = np.asarray(observation, float).ravel().tolist()
        request = link.exchange((outputs, np.asarray(reward, float).item(), bool(terminated), bool(truncated)))


def _make(environment: str, file: str | None, arguments: dict[str, Any]) -> Any:
    classes = _environments_in(Path(file)) if file else {}
    if environment in classes:
        gymnasium.register(environment, classes[environment])
    try:
        return gymnasium.make(environment, disable_env_checker=True, **arguments)
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv):
        known = [*classes, *gymnasium.registry]
        raise InputError(f"environment: there is no '{environment}'. {suggest(environment, known, 3)}") from None
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"environment: {error}") from None
    except TypeError as error:
        if "argument" not in str(error):
            raise
        raise InputError(f"arguments: {error}") from None


def _environments_in(file: Path) -> dict[str, Any]:
    spec: Any = spec_from_file_location(file.stem, file)
    if spec is None:
        raise InputError(f"file: {file} is not a Python file.")
    sys.path.append(str(file.parent))
    if file.stem in sys.modules:
        raise InputError(f"file: '{file.stem}' means another module to Python. Rename {file}.")
    module = sys.modules[file.stem] = module_from_spec(spec)
    try:
        exec(compile(file.read_bytes(), file, "exec"), vars(module))  # never cached bytecode, which can miss an edit
    except (SyntaxError, ImportError) as error:
        raise InputError(f"file: {file} cannot be imported: {error}") from None
    found = vars(module).items()
    return {name: value for name, value in found if isinstance(value, type) and issubclass(value, gymnasium.Env)}
