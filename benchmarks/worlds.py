"""Simulated worlds in which each person's true twin is known: the same luck, in another group."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, softmax, stdtrit
from scipy.stats import poisson

import evenhand

GROUPS = np.array(["a", "b", "c"])


@dataclass(frozen=True)
class World:
    """`proxies(g, p)` gives the shifted columns of people `p` as members of the groups `g`, which count from 0.

    People have the held columns `z`, `w` and `region`, the normal luck `e` and `f`, and the uniform luck `u`.
    """

    proxies: Callable
    score: Callable = lambda rows: rows.x + 0.5 * rows.z
    shares: list = field(default_factory=lambda: [0.5, 0.5])
    held_gap: float = 0.0  # by how much z differs between the groups
    is_exact: bool = True  # a person's columns fix their twin, so the flagged people can be checked one by one


def level(chances, luck):
    return np.array(list("ABCDEFGH"))[(chances.cumsum(axis=1)[:, :-1] < luck[:, None]).sum(axis=1)]


def least_moved(logits):
    """A category whose twins move as little as they can. `logits(g, p)` has the shape (people, levels)."""

    def proxies(g, p):
        own, other = softmax(logits(p.g, p), axis=1), softmax(logits(g, p), axis=1)
        held = level(own, p.u)
        at = (np.arange(len(g)), np.searchsorted(list("ABCDEFGH"), held))
        excess = np.maximum(other - own, 1e-300)
        stays = ndtr(p.e) * own[at] <= other[at]
        return {"x": np.where(stays, held, level(excess / excess.sum(axis=1, keepdims=True), ndtr(p.f)))}

    return proxies


def job_score(rows):
    return rows.x.map({"A": -1, "B": -0.5, "C": 0, "D": 0.4, "E": 1, "F": 1.5}) + rows.z


def chain(g, p):
    x = 0.6 * p.z + 0.5 * g + p.e
    return {"x": x, "y": np.tanh(x) + 0.4 * x * p.w + 0.3 * g + 0.7 * p.f}


def job_and_hours(g, p):
    job = p.u < expit(-0.5 + 1.2 * g + 0.8 * p.z)
    return {"job": np.where(job, "office", "shop"), "x": np.rint(36 + 3 * job + 2 * g + 2 * p.z + 6 * p.e)}


def heaped(g, p):
    wish = 0.5 * p.z + 0.6 * g + p.e
    return {"x": np.rint(40 + 10 * (np.maximum(wish - 0.9, 0) + np.minimum(wish + 0.4, 0))).clip(1, 80)}


def six_jobs(g, p):
    return np.outer(g, [-1, -0.5, 0, 0.2, 0.5, 1]) + np.outer(p.z, [0.3, -0.4, 0, 0.5, -0.2, 0.1])


WORLDS = {
    "linear": World(lambda g, p: {"x": 0.8 * p.z + 0.7 * g + p.e}),
    "linear, weak": World(lambda g, p: {"x": 0.8 * p.z + 0.3 * g + p.e}),
    "non-linear": World(
        lambda g, p: {"x": np.sin(2 * p.z) + 0.5 * p.w**2 + g * (0.6 + 0.4 * np.tanh(p.z)) + 0.6 * p.e}
    ),
    "unequal spread": World(lambda g, p: {"x": 0.8 * p.z + 0.5 * g + (0.6 + 0.7 * g) * p.e}),
    "spread alone": World(lambda g, p: {"x": p.z * p.w + (0.5 + g) * (1 + 0.5 * np.abs(p.z)) * p.e}),
    "skewed": World(
        lambda g, p: {"x": np.exp(10 + 0.4 * p.z + 0.3 * g + (0.5 + 0.2 * g) * p.e).round(-1)},
        lambda rows: np.log(rows.x) + 0.3 * rows.z,
    ),
    "heavy tails": World(lambda g, p: {"x": p.z + 0.6 * g + stdtrit(2, p.u)}),
    "unequal skew": World(lambda g, p: {"x": p.z + np.where(g, -np.log(ndtr(-p.e)) - 0.4, p.e)}),
    "interactions": World(lambda g, p: {"x": p.z * p.w + g * (0.4 + 0.5 * p.w + 0.6 * (p.region == "north")) + p.e}),
    "chain": World(chain, lambda rows: 0.4 * rows.x + rows.y + 0.3 * rows.z),
    "unbalanced": World(lambda g, p: {"x": 0.8 * p.z + 0.7 * g + (1 - 0.3 * g) * p.e}, shares=[0.88, 0.12]),
    "three groups": World(lambda g, p: {"x": 0.8 * p.z + np.choose(g, [0, 0, 0.7]) + p.e}, shares=[0.5, 0.3, 0.2]),
    "held columns differ": World(lambda g, p: {"x": p.z**2 / 2 + np.sin(p.z * p.w) + 0.6 * g + p.e}, held_gap=1),
    "heap at 40": World(heaped, lambda rows: rows.x / 10 + rows.z, is_exact=False),
    "mostly zero": World(
        lambda g, p: {"x": gains(g, p)},
        lambda rows: np.log1p(rows.x) / 4 + rows.z,
        is_exact=False,
    ),
    "counts": World(lambda g, p: {"x": poisson.ppf(p.u, np.exp(0.5 + 0.3 * p.z + 0.5 * g))}, is_exact=False),
    "categorical": World(least_moved(six_jobs), job_score, is_exact=False),
    "category, then number": World(
        job_and_hours, lambda rows: (rows.job == "office") + rows.x / 8 + 0.5 * rows.z, is_exact=False
    ),
}


def gains(g, p):
    chance = expit(-1.5 + g + 0.5 * p.z)
    rank = ((p.u - 1 + chance) / chance).clip(0, 1)
    return np.rint(np.exp(0.3 * g) * 3000 * -np.log1p(-rank))


def null_proxies(g, p):
    x = np.sin(2 * p.z) + p.z * p.w + (1 + 0.3 * np.abs(p.z)) * p.e
    return {"job": level(softmax(six_jobs(0 * g, p), axis=1), p.u), "x": x, "y": np.exp(0.3 * x + 0.5 * p.f)}


def null_score(rows):
    return rows.x + np.log(rows.y) + (rows.job > "C")


NULL_WORLDS = {
    "no group effect": World(null_proxies, null_score),
    "none, held columns differ": World(null_proxies, null_score, held_gap=1),
    "none, three groups": World(null_proxies, null_score, shares=[0.8, 0.17, 0.03]),
    "none, heavy tails": World(lambda g, p: {"x": p.z + stdtrit(2, p.u)}),
}


def of_three_columns(p):
    return 1.5 * p.z * p.w * (p.region == "north") + 0.5 * p.e


# The regressions take columns alone and in pairs, so these two worlds are beyond them.
HARD_WORLDS = {"three columns interact": World(lambda g, p: {"x": of_three_columns(p) + 0.6 * g * (p.z > 0)})}
HARD_NULL_WORLDS = {"none, three columns interact": World(lambda g, p: {"x": of_three_columns(p)}, held_gap=0.7)}


def population(world, count, seed):
    """The rows, a model that approves half of such people, and which of them truly flip."""
    rng = np.random.default_rng(seed)
    g = rng.choice(len(world.shares), count, p=world.shares)
    z, w, e, f = rng.normal(size=(4, count))
    held = {"z": z + world.held_gap * g, "w": w, "region": rng.choice(["north", "south", "west"], count)}
    people = SimpleNamespace(g=g, e=e, f=f, u=rng.random(count), **held)

    def rows_in(groups):
        return pd.DataFrame({"group": GROUPS[groups], **held, **world.proxies(groups, people)})

    rows = rows_in(g)
    cut_off = world.score(rows).median()

    def model(rows):
        return (world.score(rows) > cut_off).astype(int).to_numpy()

    twins = [model(rows_in(np.full(count, other))) for other in range(len(world.shares))]
    return rows, model, (np.array(twins) != model(rows)).any(axis=0)


def audited(world, seed, count=20_000):
    """The indirect figures, the true rate, and the share of the flagged people who truly flip."""
    rows, model, truly_flips = population(world, count, seed)
    twins = {"group": {"shifts": list(rows.columns[4:])}}
    options = {"protected": "group", "twins": twins, "favourable": 1, "samples": 0, "budget": 0, "jobs": 1}
    result = evenhand.audit(model, rows, seed=seed, **options)
    flagged = result.indirect_flips["_row"]
    precision = truly_flips[flagged].mean() if len(flagged) else np.nan
    return result.to_dict()["attributes"][0]["indirect"], truly_flips.mean(), precision
