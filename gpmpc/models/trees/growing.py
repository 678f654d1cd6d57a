"""Growing flat trees with scikit-learn."""

from functools import lru_cache
from hashlib import sha256
from typing import Any

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.logs.holdout import thin
from gpmpc.models.ridge import Standard
from gpmpc.models.trees.flat import Tree

LEVELS = 32
MOST_LEAVES = 512
GROWING_ROWS = 10_000


class Grower:
    """Grows CART trees on the leading columns of one table.

    scikit-learn sees only which quantile a value falls in. That sorts faster, exposes columns that repeat one another,
    and keeps its single precision from making a tree depend on the units.
    """

    def __init__(self, features: Array) -> None:
        self._rows = thin(np.arange(len(features)), GROWING_ROWS)
        columns = features[self._rows].T
        self._edges = [_edges(column) for column in columns]
        codes = np.array([np.searchsorted(*pair) for pair in zip(self._edges, columns, strict=True)], np.float32)
        first_of_kind: dict[bytes, int] = {}
        for index, code in enumerate(codes):
            if index == 0 or code.any():
                first_of_kind.setdefault(code.tobytes(), index)
        self._columns = np.array(list(first_of_kind.values()))
        self._codes = codes[self._columns].T
        self._digest = sha256(self._codes.T.astype(np.uint8)).digest()

    def regress(self, target: Array, columns: int, leaf_size: int) -> Tree:
        """The tree on the first `columns` features whose leaf means fit `target` best."""
        from sklearn.tree import DecisionTreeRegressor

        # On a binary grid sums are exact, so equally good splits tie in the same way in any unit.
        standard = Standard.of(target[:, None]).scores(target)
        return self._grow(DecisionTreeRegressor, np.round(standard * 2**12) / 2**12, columns, leaf_size)

    def classify(self, labels: Indices, leaf_size: int) -> Tree:
        """The tree on all features whose leaves are purest in `labels`."""
        from sklearn.tree import DecisionTreeClassifier

        return self._grow(DecisionTreeClassifier, labels, len(self._edges), leaf_size)

    def _grow(self, kind: Any, target: Any, columns: int, leaf_size: int) -> Tree:
        columns, target = int(np.searchsorted(self._columns, columns)), target[self._rows]
        known = _grown_on(kind, self._digest, columns, sha256(target.tobytes()).digest(), leaf_size)
        if not known:
            estimator = kind(min_samples_leaf=leaf_size, max_leaf_nodes=MOST_LEAVES, random_state=0)
            grown = estimator.fit(self._codes[:, :columns], target).tree_
            known.append(np.column_stack([grown.feature, grown.children_left, grown.children_right, grown.threshold]))
        nodes, level_of_node = known[0][:, :3].astype(np.int64), known[0][:, 3].astype(np.int64)
        inner, thresholds = nodes[:, 1] >= 0, np.zeros(len(nodes))
        nodes[inner, 0] = self._columns[nodes[inner, 0]]
        nodes[~inner, 0], nodes[~inner, 2] = -1, np.arange(np.count_nonzero(~inner))
        levels = zip(nodes[inner, 0].tolist(), level_of_node[inner].tolist(), strict=True)
        thresholds[inner] = [self._edges[column][level] for column, level in levels]
        return Tree(nodes, thresholds)


@lru_cache(maxsize=1024)
def _grown_on(*question: Any) -> list[Array]:
    """A place for the tree that answers this question. The four tree models, on one log, ask mostly the same ones."""
    return []


def _edges(column: Array) -> Array:
    """Where a column may be split: half-way between neighbouring values, at its quantiles if it has many."""
    ordered = np.sort(column)
    rises = np.flatnonzero(np.diff(ordered) > 1e-12 * np.abs(ordered).max())
    if len(rises) >= LEVELS:
        nearest = np.searchsorted(rises, np.arange(1, LEVELS) * len(ordered) // LEVELS)
        rises = rises[np.unique(np.minimum(nearest, len(rises) - 1))]
    return (ordered[rises] + ordered[rises + 1]) / 2


def count_pairs(sources: Indices, targets: Indices, shape: tuple[int, int]) -> Indices:
    """How many samples have each source and target: n(i, j) of eq. 8."""
    return np.bincount(sources * shape[1] + targets, minlength=shape[0] * shape[1]).reshape(shape)
