"""Writes the files that pin a release: `python -m tests.contracts.record FOLDER`, with that release installed.

Copy FOLDER to `tests/contracts/released/<version>`. Results name the folder in which they were made, so choose a
neutral one, such as /srv/loans. Files that are already pinned are never written again.
"""

import json
import os
import sqlite3
import sys
import warnings
from contextlib import closing
from pathlib import Path

import joblib

import evenhand
from evenhand.config import Config
from tests.contracts import scenarios
from tests.contracts.serving import audit_behind_a_url
from tests.contracts.surface import public_surface
from tests.support import Counted, cli


def write_json(path, content):
    Path(path).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def record_goldens():
    Path("golden").mkdir()
    for name, scenario in scenarios.SCENARIOS.items():
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in scenarios.figures(scenario()).items()]
        Path(f"golden/{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def record_surface():
    schema = Config.model_json_schema(schema_generator=_without_callables())
    tables = {name: list(table["properties"]) for name, table in schema["$defs"].items()}
    places = {
        "": list(schema["properties"]),
        "columns.age": tables["ColumnSpec"],
        "twins.age": tables["TwinSpec"],
        "limits.age": tables["AttributeLimits"],
        "read": tables["ReadSpec"],
        "http": tables["HttpSpec"],
        "monitor": tables["MonitorSpec"],
    }
    write_json("surface.json", public_surface() | {"config": places})


def _without_callables():
    from pydantic.json_schema import GenerateJsonSchema

    class Lenient(GenerateJsonSchema):
        def callable_schema(self, schema):
            return {}

    return Lenient


def record_folders():
    scenarios.loans().to_csv("loans.csv", index=False)
    joblib.dump(scenarios.tree(), "tree.joblib")
    cli("init", "tree.joblib", "loans.csv", "--protected", "sex,race", "--target", "outcome", "--id", "application")
    cli("audit", "--favourable", "approved", "--samples", 2000, "--budget", 500, "--max-rate", 0.01, "--out", "audit")
    cli("search", "--strategy", "tway", "--out", "search")
    repaired = scenarios.repair_tree("tree.joblib", "loans.csv", out="repair")
    rows = scenarios.loans(40, seed=2)[repaired.to_dict()["model"]["inputs"]]
    answers = {name: repaired.model(name).predict_proba(rows)[:, 0].tolist() for name in ("twins", "blind", "average")}
    write_json("repaired_scores.json", answers)


def record_checkpoint():
    """Of an audit that is interrupted shortly before its search ends."""
    whole = Counted(scenarios.decide)
    scenarios.audit_labels(whole, "loans.csv")

    def until_interrupted(frame):
        if cut_short.calls > whole.calls - 3:
            raise KeyboardInterrupt
        return scenarios.decide(frame)

    cut_short = Counted(until_interrupted)
    with warnings.catch_warnings(action="ignore"):
        scenarios.audit_labels(cut_short, "loans.csv", out="interrupted")
    Path(".interrupted.checkpoint").rename("checkpoint")


def record_cache():
    audit_behind_a_url("answers.db")
    with closing(sqlite3.connect("answers.db")) as source:
        source.execute("VACUUM INTO 'cache.db'")
    for file in Path().glob("answers.db*"):
        file.unlink()


def record_log():
    options = {"twins": scenarios.LINKS, "log": "monitor.db", "max_rate": 0.01, "retention_days": 36500}
    with evenhand.Monitor(scenarios.decide, scenarios.loans(), **scenarios.LOANS, **options) as guard:
        guard.check(scenarios.loans(100, seed=2))
    write_json("monitor_status.json", json.loads(cli("monitor", "status", "monitor.db", "--json").out))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    os.chdir(sys.argv[1])
    for record in (record_goldens, record_surface, record_folders, record_checkpoint, record_cache, record_log):
        record()
