"""The papers' five-model vote, which labels generated rows without seeing their protected columns."""

from __future__ import annotations

import warnings

import numpy as np

from evenhand.cores.layers import sigmoid, softmax
from evenhand.domain.clusters import Coordinates
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import subsample

_ROWS = 20_000
_KERNEL_ROWS = 4_000


class Vote:
    """A soft vote, as in EIDIG's code, of k-NN, an MLP, an RBF SVM, a random forest and Gaussian naive Bayes.

    Deviations, for speed: the SVM learns from a sample of 4,000 rows and the others from 20,000; the SVM's
    probabilities are its squashed margins; the forest has 50 trees; and the MLP has fewer epochs on many rows.
    """

    def __init__(self, space: Space, rows: Rows, truth: Array, rng: np.random.Generator) -> None:
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.naive_bayes import GaussianNB
        from sklearn.neighbors import KNeighborsClassifier
        from sklearn.neural_network import MLPClassifier
        from sklearn.svm import SVC

        self._twins = space.twins
        self._coordinates = Coordinates(space.schema, rows, space.free)
        self._classes, firsts = np.unique(truth, return_index=True)
        points = self._coordinates(self._twins.canonical(rows))
        self._mean = points.mean(axis=0)
        self._spread = np.maximum(points.std(axis=0), 1e-3)
        # Each sample also takes one row of every class, so that all voters know the same classes.
        many = np.union1d(firsts, subsample(len(rows), _ROWS, rng))
        few = np.union1d(firsts, subsample(len(rows), _KERNEL_ROWS, rng))
        seed = int(rng.integers(2**31))
        points = (points - self._mean) / self._spread
        voters = [
            KNeighborsClassifier(min(5, len(many)), algorithm="brute"),
            MLPClassifier(max_iter=max(20, min(200, 400_000 // len(many))), random_state=seed),
            RandomForestClassifier(50, random_state=seed),
            GaussianNB(),
        ]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._voters = [voter.fit(points[many], truth[many]) for voter in voters]
            self._kernel = SVC().fit(points[few], truth[few])

    def __call__(self, rows: Rows) -> Array:
        points = (self._coordinates(self._twins.canonical(rows)) - self._mean) / self._spread
        # The SVM's own probabilities would cost five more fits, so its margins are squashed instead.
        margins = 2 * self._kernel.decision_function(points)
        kernel = softmax(margins) if margins.ndim == 2 else sigmoid(np.column_stack([-margins, margins]))
        total: Array = kernel + sum(voter.predict_proba(points) for voter in self._voters)
        return np.asarray(self._classes[total.argmax(axis=1)])
