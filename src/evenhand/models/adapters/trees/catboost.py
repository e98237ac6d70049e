"""CatBoost's trees, read from its JSON export.

Trees of any shape over numbers alone become a forest. The others get a core that suits oblivious trees, and that can
look up the counters of categories.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from evenhand.cores.counted.ensemble import CountedEnsemble
from evenhand.cores.counted.trees import NO_QUESTION, ObliviousTrees, WalkedTrees
from evenhand.cores.forest import Link
from evenhand.cores.layers import sigmoid
from evenhand.cores.links import exponential
from evenhand.models.adapters import boosters, catboost_categories
from evenhand.models.adapters.formula import Formula, Trees
from evenhand.models.adapters.libraries import Estimator, is_exactly
from evenhand.models.adapters.trees.catboost_features import CatBoostFeatures
from evenhand.models.adapters.trees.catboost_questions import NumberedQuestions, Split
from evenhand.models.base import NoFastPath

_Stored: TypeAlias = dict[str, Any]
"""An oblivious tree, or a node of any other."""

_PROBABILITY_LINKS: dict[str, Link] = {
    "CrossEntropy": "logits",
    "Focal": "logits",
    "Logloss": "logits",
    "MultiClass": "logits",
    "MultiClassOneVsAll": sigmoid,
}


def catboost_formula(model: Estimator | boosters.Booster) -> Formula:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise NoFastPath("The CatBoost model has text_features or embedding_features.")
    export = catboost_categories.export_of(model)
    scale, biases = export["scale_and_bias"]
    base = np.array(biases, dtype=float)
    loss = boosters.catboost_loss(model)
    link = _link(model, loss, len(base))

    questions = NumberedQuestions(export)
    trees: ObliviousTrees | WalkedTrees
    if "oblivious_trees" in export:
        trees = _oblivious(export["oblivious_trees"], questions.number_of, len(base))
    else:
        trees = _walked(export["trees"], questions.number_of, len(base))
    trees = trees._replace(values=trees.values * scale)

    categories = list(model.get_cat_feature_indices())
    sums: Trees | CountedEnsemble
    if isinstance(trees, WalkedTrees) and not categories:
        sums = Trees(trees.plain(questions.comparisons, questions.missing_high), base, single_precision=True)
    else:
        sums = CountedEnsemble(questions.finished(), trees, base, categories, questions.missing_high)
    gives_values = loss not in _PROBABILITY_LINKS
    has_cut_off = not gives_values and len(base) == 1
    cut = boosters.catboost_cut_off(model) if has_cut_off else boosters.EVEN_ODDS
    features = CatBoostFeatures(categories)
    width = len(model.feature_names_)
    return Formula(features, width, sums, len(base), link, gives_values, cut=None if cut == boosters.EVEN_ODDS else cut)


def _link(model: Estimator | boosters.Booster, loss: str, outputs: int) -> Link:
    if loss == "MultiClassOneVsAll" and outputs == 2:
        raise NoFastPath("CatBoost's loss MultiClassOneVsAll gives two classes probabilities that do not add up to 1.")
    if loss in _PROBABILITY_LINKS:
        return _PROBABILITY_LINKS[loss]
    if outputs > 1 or is_exactly(model, "catboost.CatBoostClassifier"):
        raise NoFastPath(f"CatBoost's loss {loss or 'of your own'} is not one that evenhand reads.")
    # A bare `catboost.CatBoost` answers with the logarithm.
    is_exponential = loss in boosters.CATBOOST_LOGARITHMIC and is_exactly(model, "catboost.CatBoostRegressor")
    return exponential if is_exponential else "sum"


def _oblivious(stored_trees: list[_Stored], number_of: Callable[[Split], int], outputs: int) -> ObliviousTrees:
    splits = [stored["splits"] or [] for stored in stored_trees]
    levels = np.array([len(own) for own in splits], dtype=np.int64)
    values = np.concatenate([stored["leaf_values"] for stored in stored_trees], dtype=float)
    return ObliviousTrees(
        starts=np.append(0, np.cumsum(levels)),
        questions=np.array([number_of(split) for own in splits for split in own], dtype=np.int64),
        first_leaf=np.cumsum(2**levels) - 2**levels,
        values=np.ascontiguousarray(values.reshape(-1, outputs).T),
        most_levels=int(levels.max()),
    )


def _walked(roots: list[_Stored], number_of: Callable[[Split], int], outputs: int) -> WalkedTrees:
    starts = [0]
    questions = []
    children = []
    values = []
    for root in roots:
        nodes = [root]
        for node in nodes:  # the list grows on the way
            is_leaf = "split" not in node
            first_child = starts[-1] + len(nodes)
            questions.append(NO_QUESTION if is_leaf else number_of(node["split"]))
            children.append((first_child, first_child + 1))
            values.append(np.ravel(node["value"]) if is_leaf else np.zeros(outputs))
            if not is_leaf:
                nodes += [node["left"], node["right"]]
        starts.append(len(questions))
    as_integers = partial(np.array, dtype=np.int64)
    by_output = np.ascontiguousarray(np.array(values, dtype=float).T)
    return WalkedTrees(as_integers(starts), as_integers(questions), as_integers(children), by_output)
