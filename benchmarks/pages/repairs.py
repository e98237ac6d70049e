"""The recommended repair."""

from benchmarks import repairs
from benchmarks.pages.formats import table, whole

PAGE = "benchmarks.md"


def blocks(results):
    rows = [
        (
            *run.case.split(),
            run.recommended,
            whole(run.flips_before),
            whole(run.flips_after),
            f"{run.accuracy_loss:.2f}",
        )
        for run in repairs.RECOMMENDED.results(results).itertuples()
    ]
    header = ["Model", "Protected", "Recommended", "Held-out flips before", "After", "Points of accuracy lost"]
    return {"recommended": table(header, rows)}
