"""The files that stages hand one another. Arrow is fed raw buffers, since its converters would import pandas."""

import json
import pickle
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpmpc._jit.arrays import Array, NamedArrays
from gpmpc.files import whole_file
from gpmpc.logs.log import Log, Signals

_GROUPS = {"output": "outputs", "input": "inputs", "disturbance": "disturbances"}


def write_columns(columns: NamedArrays, path: str, metadata: dict[str, str] | None = None) -> None:
    """Write numeric columns, broadcast against each other and flattened, as Parquet."""
    flat = [np.ravel(column) for column in np.broadcast_arrays(*columns.values())]
    arrays = [pa.Array.from_buffers(pa.from_numpy_dtype(c.dtype), len(c), [None, pa.py_buffer(c)]) for c in flat]
    with whole_file(Path(path)) as partial, partial.open("wb") as file:
        pq.write_table(pa.Table.from_arrays(arrays, list(columns), metadata=metadata), file)


def save_log(log: Log, path: str) -> None:
    columns: NamedArrays = {"device": np.arange(log.devices)[:, None], "time": log.time.astype(float)}
    for role, group in _GROUPS.items():
        for index, name in enumerate(getattr(log.signals, group)):
            columns[f"{role}:{name}"] = getattr(log, group)[:, :, index].astype(float)
    if log.feedback is not None:
        columns["feedback"] = log.feedback.astype(float)
    write_columns(columns, path, {"signals": json.dumps(asdict(log.signals)), "devices": str(log.devices)})


def load_log(path: str) -> Log:
    with open(path, "rb") as file:
        table = pq.ParquetFile(file).read(use_threads=False)
    signals = Signals.restored(json.loads(table.schema.metadata[b"signals"]))
    devices = int(table.schema.metadata[b"devices"])

    def column(name: str) -> Array:
        chunks: list[Any] = [np.from_dlpack(chunk) for chunk in table[name].chunks]
        return np.concatenate(chunks).reshape(devices, -1)

    groups = {}
    for role, group in _GROUPS.items():
        names = getattr(signals, group)
        groups[group] = np.empty((devices, len(table) // devices, len(names)))
        for index, name in enumerate(names):
            groups[group][:, :, index] = column(f"{role}:{name}")
    feedback = column("feedback") if "feedback" in table.column_names else None
    return Log(signals, column("time")[0].copy(), feedback=feedback, **groups)


def save_object(value: Any, path: str) -> None:
    with whole_file(Path(path)) as partial:
        partial.write_bytes(pickle.dumps(value))


def load_object(path: str) -> Any:
    """Only for files that an earlier job of the same run wrote."""
    return pickle.loads(Path(path).read_bytes())
