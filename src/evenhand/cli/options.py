"""The flags. Each defaults to None, so that only those that are typed override the config."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from evenhand.cli.output import complain
from evenhand.errors import ConfigError

if TYPE_CHECKING:
    from evenhand import config

# The help must not wait for NumPy, which the strategies import. A test keeps this list equal to their table.
STRATEGY_NAMES = (
    "frontier", "eidig", "adf", "neuronfair", "dice", "bream", "aequitas", "themis", "sg", "expga", "tway", "random",
    "redraw",
)  # fmt: skip

Model = Annotated[str | None, Argument(help="A model file, module:function, or a URL.", show_default=False)]
Data = Annotated[str | None, Argument(help="A CSV, Parquet, Excel or JSON Lines file.", show_default=False)]
Config = Annotated[Path | None, Option(metavar="FILE", help="A config file. Default: evenhand.toml, if it is here.")]
Protected = Annotated[list[str] | None, Option(metavar="A,B", help="The protected columns.")]
Target = Annotated[str | None, Option(metavar="COLUMN", help="The true outcome; never a model input.")]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The column that names each row.")]
Demographics = Annotated[
    str | None, Option(metavar="FILE", help="A second table with the protected columns, joined on --id.")
]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="Each row's sample weight.")]
MinGroupRows = Annotated[
    int | None, Option(metavar="N", help="A smaller group is shown, but decides nothing. Default: 30.")
]
Favourable = Annotated[
    list[str] | None, Option(metavar="LABEL", help="The decision that people want. Repeat it for several.")
]
Threshold = Annotated[float | None, Option(metavar="P", help="The deployed cut-off. Default: the model's own.")]
Tolerance = Annotated[
    str | None, Option(metavar="5%|AMOUNT", help="For a price or a limit: a twin's output may differ by this much.")
]
Bands = Annotated[
    str | None, Option(metavar="NAME=EDGE,...", help="Bands of the score, by rising lower edge: approve=0,decline=0.4.")
]
Top = Annotated[str | None, Option(metavar="SHARE", help="Select this share of the real rows, such as 0.1.")]
LowerIsBetter = Annotated[
    bool | None, Option("--lower-is-better/--higher-is-better", help="Lower: the score is a risk or a price.")
]
Labels = Annotated[str | None, Option(metavar="LABEL=NAME,...", help="Names for the decisions: 0=decline,1=approve.")]
Output = Annotated[
    str | None, Option(metavar="KIND", help="Read the model's output as labels, probabilities, logits or values.")
]
Prepare = Annotated[
    str | None,
    Option(metavar="MODULE:FUNCTION", help="Your code from raw rows to the model's inputs; run on every twin."),
]
Seed = Annotated[int | None, Option(metavar="N", help="The random seed. Default: 0.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Cores to use; 1 means one thread.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler for an audit, search or proof. Other jobs run here.")
]
Resume = Annotated[bool | None, Option("--resume", help="Go on with a killed run that had the same --out.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The result folder. Default: evenhand-COMMAND.")]
Json = Annotated[bool, Option("--json", help="Print result.json, and nothing else.")]
FastPath = Annotated[bool | None, Option("--fast-path/--no-fast-path", help="Off: the model answers every row itself.")]
Device = Annotated[str | None, Option(metavar="NAME", help="Where a PyTorch model runs: cpu or cuda.")]
Cache = Annotated[Path | None, Option(metavar="FILE", help="Keep a URL's answers here, so that no run pays twice.")]

Samples = Annotated[
    int | None, Option(metavar="N", help="Uniform rows for the domain rate. Default: 100,000; 0 skips.")
]
Budget = Annotated[int | None, Option(metavar="QUERIES", help="The search's queries. In an audit: 50,000; 0 skips.")]
MaxQueries = Annotated[int | None, Option(metavar="N", help="Refuse to start if the whole run could need more.")]
MaxRate = Annotated[float | None, Option(metavar="R", help="Gate: the highest flip rate, such as 0.01.")]
MaxFlips = Annotated[int | None, Option(metavar="N", help="Gate: the most real rows that may flip.")]
MinImpactRatio = Annotated[
    float | None, Option(metavar="R", help="Gate: the lowest ratio of two groups' approval rates, such as 0.8.")
]
MaxIndirectRate = Annotated[
    float | None, Option(metavar="R", help="Gate: the highest flip rate against indirect twins; needs shifts.")
]
Accept = Annotated[list[str] | None, Option(metavar="DOUBT", help="Gate: accept this doubt. Repeat it for several.")]
Baseline = Annotated[Path | None, Option(metavar="DIR", help="Gate: an earlier result to compare with.")]
MaxIncrease = Annotated[float | None, Option(metavar="R", help="The rise allowed over the baseline. Default: 0.01.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write the gate's checks as JUnit XML.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write a Markdown summary here too.")]
Redact = Annotated[bool | None, Option("--redact", help="Leave individual rows out of everything written.")]
ModelName = Annotated[str | None, Option(metavar="TEXT", help="The model's name, for the report.")]
ModelVersion = Annotated[str | None, Option(metavar="TEXT", help="The model's version, for the report.")]
ModelOwner = Annotated[str | None, Option(metavar="TEXT", help="Who answers for the model, for the report.")]

Strategy = Annotated[str | None, Option(metavar="NAME", help=f"{', '.join(STRATEGY_NAMES)}. Default: the first.")]
Seeds = Annotated[str | None, Option(metavar="KIND", help="cluster, random, uniform, fipser, tway or synthetic.")]
SeedCount = Annotated[
    int | None, Option(metavar="N", help="How many seeds. Default: the paper's, scaled to the budget.")
]
Time = Annotated[float | None, Option(metavar="SECONDS", help="Stop the search after this long.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One of the method's parameters.")]
LabelsOnly = Annotated[bool | None, Option("--labels-only", help="Hide scores and gradients from the method.")]
Realistic = Annotated[bool | None, Option("--realistic/--no-realistic", help="Keep the search to plausible rows.")]


def config_from(flags: Mapping[str, Any], default_out: str | None = None, **fixed: object) -> config.Config:
    """`flags` is a command's `locals()`. Those that end in an underscore belong to the command line alone."""
    from evenhand.config import DEFAULT_FILE, load_config

    given = {key: value for key, value in flags.items() if not key.endswith("_")}
    path = given.pop("config", None)
    if path is None and given.get("data") is None and str(given.get("model")).endswith(".toml"):
        path = given.pop("model")
    if path is None and "config" in flags and Path(DEFAULT_FILE).is_file():
        path = DEFAULT_FILE
        complain(f"Using {DEFAULT_FILE}.")
    if "junit" in flags:
        from evenhand.jobs.ci_files import withdraw_verdicts

        withdraw_verdicts(path, given)
    given["protected"] = ",".join(given.get("protected") or []) or None
    given["method"] = ",".join(given.get("method") or []) or None
    given["favourable"] = given.get("favourable") or None
    given["set"] = dict(map(_assignment, given.get("set") or [])) or None
    loaded = load_config(path, **given | fixed)
    return loaded.changed(out=default_out) if default_out and loaded.out is None else loaded


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ConfigError(f"--set {text} has no value. Write --set KEY=VALUE.")
    return key.strip().replace("-", "_"), value.strip()
