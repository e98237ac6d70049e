"""The realism of findings and of synthetic rows."""

from benchmarks import realism
from benchmarks.pages.formats import percent, table, whole

PAGE = "benchmarks.md"


def blocks(results):
    means = realism.FINDINGS.results(results).groupby("rows", sort=False).mean()
    held_out = realism.HELD_OUT.results(results).iloc[0]
    rows = [
        (name, whole(each.findings), whole(each.cells), percent(each.known_pairs), whole(each.impossible_couples))
        for name, each in means.iterrows()
    ]
    rows.append(("held-out real rows", "", "", percent(held_out.known_pairs), ""))
    return {
        "realism": table(["Rows", "Findings", "Cells", "With known pairs", "Female husbands, male wives"], rows),
        "synthesiser": "A random forest tells the synthesiser's rows from held-out real ones with an AUC of "
        f"{held_out.synthesiser_auc:.2f}, where 0.5 is ideal.",
    }
