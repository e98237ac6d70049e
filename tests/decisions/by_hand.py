"""Each kind of decision in plain pandas, as the manual defines it."""

import math

import numpy as np
import pandas as pd


def scorer(model, options):
    """From rows to their scores."""
    if not hasattr(model, "classes_"):
        return lambda rows: pd.Series(model.predict(rows), index=rows.index)
    favourable = np.atleast_1d(options.get("favourable", 0 if options.get("lower_is_better") else 1))
    scored = np.isin(model.classes_, favourable) != bool(options.get("lower_is_better"))
    return lambda rows: pd.Series(model.predict_proba(rows)[:, scored].sum(axis=1), index=rows.index)


def decider(model, real_rows, options):
    """From rows to a decision for each: True for approval, a band's name, a class, or the output itself."""
    score = scorer(model, options)
    is_low = options.get("lower_is_better")
    if "tolerance" in options:
        return score
    if "bands" in options:
        edges = [-np.inf, *list(options["bands"].values())[1:], np.inf]
        return lambda rows: pd.cut(score(rows), edges, right=False, labels=list(options["bands"])).astype(str)

    def approved(rows):
        if "top" not in options:
            return score(rows) < options["threshold"] if is_low else score(rows) >= options["threshold"]
        ranked = score(real_rows).sort_values(ascending=bool(is_low))
        cut_off = ranked.iloc[math.ceil(round(options["top"] * len(ranked), 9)) - 1]
        # A matrix product's last digit depends on a row's place in its batch.
        return np.isclose(score(rows), cut_off, 1e-13, 0) | (score(rows) < cut_off if is_low else score(rows) > cut_off)

    if len(getattr(model, "classes_", [])) <= 2:
        return approved

    def likeliest_on_its_side(rows):
        is_favourable = np.isin(model.classes_, options["favourable"])
        chances = np.where(approved(rows).to_numpy()[:, None] == is_favourable, model.predict_proba(rows), -1)
        return pd.Series(model.classes_[chances.argmax(axis=1)], index=rows.index)

    return likeliest_on_its_side


def differ(own, twin, options):
    tolerance = options.get("tolerance")
    if tolerance is None:
        return own != twin
    return (twin - own).abs() > (float(tolerance[:-1]) / 100 * own.abs() if isinstance(tolerance, str) else tolerance)


def twins(rows, within=None):
    """Every twin, under its row's index: with each sex, and with `within` at each whole age that near."""
    made = []
    for sex in ("Female", "Male"):
        for offset in range(-(within or 0), (within or 0) + 1):
            twin = rows.assign(sex=sex, age=rows.age + offset)
            made.append(twin if offset == 0 else twin[twin.age.between(rows.age.min(), rows.age.max())])
    return pd.concat(made)


def flipped(model, rows, options, within=None):
    """The positions of the rows that flip."""
    decide = decider(model, rows, options)
    others = twins(rows, within)
    own = decide(rows).loc[others.index].reset_index(drop=True)
    return sorted(set(others.index[differ(own, decide(others.reset_index(drop=True)), options)]))
