"""A user's matrices, from NumPy's, MATLAB's or the ETH OptiControl project's files."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from gpmpc._jit.arrays import Array, dense
from gpmpc.errors import InputError, naming
from gpmpc.plants.building.matrices import DISTURBANCES, INPUTS, Matrices

ETH_INPUTS = 6
ETH_KEPT = [0, 1, 4, 5]  # the other two heat and cool the slab


def load_matrices(path: Path) -> Matrices:
    """Matrices that compiled code can trust, or an error that names the file and the matrix."""
    read = {".npz": _read_npz, ".mat": _read_mat, ".txt": _read_eth}.get(path.suffix.lower())
    with naming(path):
        if read is None:
            raise InputError("matrices come in a .npz, .mat or .txt file.")
        return _checked(read(path))


def _read_npz(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return {name: archive[name] for name in (*Matrices._fields, "dt_hours") if name in archive}
    except Exception:  # a damaged archive fails in many ways
        raise InputError("is not an archive of numeric arrays, as numpy.savez writes.") from None


def _read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    try:
        found = loadmat(path)
    except Exception:  # as does a damaged MATLAB file
        raise InputError("is not a MATLAB file of version 7 or older. Write it with save(..., '-v7').") from None
    for name in found.keys() & {"Bvu", "Bxu"}:
        pages = found[name]
        if pages.dtype == object and len({np.shape(cell) for cell in pages.flat}) == 1:
            found[name] = np.stack(list(pages.flat))
        elif pages.ndim == 3 and len(pages) == len(found.get("A", ())) and pages.shape[2] == len(INPUTS):
            found[name] = np.moveaxis(pages, 2, 0)  # MATLAB's habit, Bvu(:, :, i)
    return dict(found)


def _read_eth(path: Path) -> dict[str, Any]:
    head, *blocks = re.split(r"^MATRIX\s+", path.read_text("latin-1"), flags=re.MULTILINE)
    found: dict[str, Any] = dict(map(_eth_matrix, blocks))
    if stated := re.search(r"discrTimeStep\s*=\s*(\d*\.?\d+)\s*h", head):
        found["dt_hours"] = float(stated[1])
    states = len(_matrix(found, "A"))
    kept = list(range(len(INPUTS)))
    if _matrix(found, "Bu").shape[1] == ETH_INPUTS:
        kept, found["Bu"] = ETH_KEPT, found["Bu"][:, ETH_KEPT]
    for name, columns in (("Bvu", len(DISTURBANCES)), ("Bxu", states)):
        found[name] = np.stack([_matrix(found, f"{name}{i + 1}", (states, columns)) for i in kept])
    return found


def _eth_matrix(block: str) -> tuple[str, Array]:
    title, _, body = block.partition("\n")
    stated = re.match(r'"(\w+)".*N_ROWS\s+(\d+)\s+N_COLS\s+(\d+)', title)
    if stated is None:
        raise InputError(f"the line 'MATRIX {title:.60}' lacks a name in quotes, N_ROWS or N_COLS.")
    name, rows, columns = stated[1], int(stated[2]), int(stated[3])
    cells = [line.split() for line in body.strip().partition("\n\n")[0].splitlines()]
    if len(cells) != rows or any(len(row) != columns for row in cells):
        raise InputError(f"{name} does not have the {rows} rows of {columns} numbers that its title states.")
    try:
        return name, np.array(cells, float).reshape(rows, columns)
    except ValueError as error:
        raise InputError(f"{name} holds text ({error}).") from None


def _matrix(found: dict[str, Any], name: str, shape: tuple[int, ...] | None = None) -> Array:
    if name not in found:
        raise InputError(f"has no matrix {name}. It needs {', '.join(Matrices._fields)}.")
    matrix = np.asarray(found[name])
    if matrix.dtype.kind not in "iuf":
        raise InputError(f"{name} must be a full array of real numbers.")
    if shape is not None and matrix.shape != shape:
        raise InputError(
            f"{name} has shape {matrix.shape}, but must have {shape}: the states are the rows of A, "
            f"and there are {len(INPUTS)} inputs and {len(DISTURBANCES)} disturbances."
        )
    if not np.isfinite(matrix).all():
        place = tuple(np.argwhere(~np.isfinite(matrix))[0].tolist())
        raise InputError(f"{name} holds {matrix[place]} at index {place}, counted from 0.")
    return dense(matrix)


def _checked(found: dict[str, Any]) -> Matrices:
    if "dt_hours" in found and (hours := _matrix(found, "dt_hours").ravel().tolist()) != [1.0]:
        raise InputError(f"dt_hours, the time step, is {', '.join(map(str, hours))} h, but must be 1 h.")
    n, m, d = max(len(np.atleast_1d(_matrix(found, "A"))), 1), len(INPUTS), len(DISTURBANCES)
    shapes = (n, n), (n, m), (n, d), (m, n, d), (m, n, n)
    room = Matrices(*(_matrix(found, name, shape) for name, shape in zip(Matrices._fields, shapes, strict=True)))
    transitions = {"A": room.A} | {
        f"A + Bxu with {name} at 1": room.A + room.Bxu[i] for i, name in enumerate(INPUTS) if room.Bxu[i].any()
    }
    for name, transition in transitions.items():
        if (radius := np.abs(np.linalg.eigvals(transition)).max()) >= 1:
            raise InputError(
                f"{name} is unstable: it has an eigenvalue of size {radius:.5g}, and all must be below 1. "
                "The matrices must be those of discrete time, for steps of an hour."
            )
    return room
