"""jax-sysid's free run of one record. It pins an old JAX, so this file runs in an environment of its own.

python benchmarks/peers/sysid.py RECORD.npz RESULT.npz

Its model is that of `neural`. For each order, a linear fit starts one with hidden layers. The order that best simulates
the last fifth of the training rows is then fitted on them all.
"""

import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax_sysid.models import LinearModel, Model

UNITS = 8
EXTRA_STATES = (1, 3, 7)  # beyond the number of outputs
RIDGE = 1e-4


def advance(x: Any, u: Any, params: Any) -> Any:
    a, b, _, outer, inner, *_ = params
    return a @ x + b @ u + outer @ jnp.tanh(inner @ jnp.concatenate([x, u, jnp.ones(1)]))


def observe(x: Any, u: Any, params: Any) -> Any:
    _, _, c, _, _, outer, inner, offset = params
    return c @ x + outer @ jnp.tanh(inner @ jnp.concatenate([x, jnp.ones(1)])) + offset


def train(model: Any, outputs: Any, inputs: Any, evaluations: int) -> Any:
    model.loss(rho_x0=RIDGE, rho_th=RIDGE)
    model.optimization(adam_epochs=0, lbfgs_epochs=evaluations, iprint=-1)
    model.fit(outputs, inputs)
    return model


def candidate(order: int, outputs: Any, inputs: Any) -> Any:
    p, m, random = outputs.shape[1], inputs.shape[1], np.random.default_rng(order)
    linear = train(LinearModel(order, p, m), outputs, inputs, 300)
    shapes = {(order, UNITS, 0): 0.01, (UNITS, order + m + 1, 1): 0.5, (p, UNITS, 2): 0.01, (UNITS, order + 1, 3): 0.5}
    layers = [size * random.normal(size=shape[:2]) for shape, size in shapes.items()]
    model = Model(order, p, m, state_fcn=advance, output_fcn=observe)
    model.init(params=[*linear.params, *layers, np.zeros(p)], x0=np.ravel(linear.x0))
    return train(model, outputs, inputs, 1000)


def main(source: str, target: str) -> None:
    jax.config.update("jax_enable_x64", True)
    record, started = np.load(source), time.process_time()
    (y_mean, y_std), (u_mean, u_std) = ((record[key].mean(axis=0), record[key].std(axis=0)) for key in ("y", "u"))
    y, u, cut = (record["y"] - y_mean) / y_std, (record["u"] - u_mean) / u_std, len(record["y"]) * 4 // 5
    models = [candidate(y.shape[1] + extra, y[:cut], u[:cut]) for extra in EXTRA_STATES]
    errors = [np.mean((model.predict(np.ravel(model.x0), u)[0] - y)[cut:] ** 2) for model in models]
    model = train(models[int(np.argmin(np.nan_to_num(errors, nan=np.inf)))], y, u, 1000)
    seconds = time.process_time() - started
    given, u = (record["y_given"] - y_mean) / y_std, (record["u_test"] - u_mean) / u_std
    start = model.learn_x0(
        u[: len(given)], given, RTS_epochs=3, verbosity=False, LBFGS_refinement=True, LBFGS_rho_x0=RIDGE
    )
    outputs = np.array(model.predict(start, u)[0])[len(given) :] * y_std + y_mean
    np.savez(target, outputs=outputs, seconds=seconds, order=model.nx)


if __name__ == "__main__":
    main(*sys.argv[1:])
