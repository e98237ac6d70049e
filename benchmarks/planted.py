"""How often each strategy finds a hidden pocket of bias, with labels only and 50,000 queries."""

import numpy as np

import evenhand
from benchmarks.common import each, show
from benchmarks.rivals import RIVALS

NAMES = list("abcdefgh")
COLUMNS = {name: {"type": "integer", "min": 0, "max": 99} for name in NAMES}
COLUMNS["sex"] = {"type": "integer", "min": 0, "max": 1}
SHARES = (0, 0.06, 0.2, 0.4, 0.8)
# Each seed places the pockets anew. The rivals are slower, and get fewer seeds.
SEEDS = {"frontier": 100, "random": 100}


def pockets(seed):
    """A rare box (1 row in 10,000), a band along the decision boundary (4%), and a small box (1 in 1,000)."""
    rng = np.random.default_rng([seed, 1])
    columns = rng.permutation(NAMES[2:])
    corner = rng.integers(90, size=4)

    def box(rows, sides):
        return np.all(
            [(rows[name].to_numpy() - low) // 10 == 0 for name, low in zip(columns[:sides], corner, strict=False)], 0
        )

    return {
        "rare": lambda rows: box(rows, 4),
        "band": lambda rows: np.abs(rows.a.to_numpy() + rows.b.to_numpy() - 98.5) < 2,
        "small": lambda rows: box(rows, 3) & (np.abs(rows.a.to_numpy() + rows.b.to_numpy() - 98.5) > 2),
    }


def run(planted, strategy, seed, exploration=None):
    inside = [pockets(seed)[name] for name in planted]

    def model(rows):
        biased = np.any([pocket(rows) for pocket in inside], axis=0) & (rows.sex.to_numpy() == 1)
        return (rows.a.to_numpy() + rows.b.to_numpy() > 100) ^ biased

    options = {"strategy": strategy, "budget": 50_000, "seed": seed, "jobs": 1, "labels_only": True}
    parameters = {} if exploration is None else {"exploration": exploration}
    findings = evenhand.search(model, columns=COLUMNS, protected="sex", set=parameters, **options).findings
    return [*(pocket(findings).any() for pocket in inside), len(findings)]


def means(planted, strategy, seeds, *rest):
    return np.mean(list(each(run, [(planted, strategy, seed, *rest) for seed in range(seeds)]).values()), axis=0)


def main():
    rows = []
    for name in RIVALS:
        seeds = SEEDS.get(name, 6)
        rare = means(("rare",), name, seeds)
        two = means(("band", "small"), name, min(seeds, 20))
        fair = means((), name, 2)
        rows.append((name, seeds, f"{rare[0]:.0%}", f"{two[0]:.0%}", f"{two[1]:.0%}", int(fair[-1])))
    show(
        "Runs that find each pocket",
        ["Strategy", "Seeds", "Lone rare", "Two: band", "Two: small", "Findings, fair model"],
        rows,
    )
    rows = [(share, *means(("band", "small"), "frontier", 20, share)) for share in SHARES]
    rows = [(f"{share:.0%}", f"{band:.0%}", f"{small:.0%}", findings) for share, band, small, findings in rows]
    show("frontier on two pockets, 20 seeds", ["Exploration", "Band", "Small pocket", "Findings"], rows)
