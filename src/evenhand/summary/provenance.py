"""What every result records about the test itself."""

from typing import Literal, NotRequired

from pydantic import JsonValue
from typing_extensions import TypedDict

from evenhand.summary.basics import OutputKind, Value


class Definition(TypedDict):
    """The values across which one protected attribute is compared."""

    compare: Literal["every", "listed", "grid", "window"]
    values: NotRequired[list[Value]]
    hidden_values: NotRequired[int]  # how many more were compared, which a redacted result does not name
    intervals: NotRequired[int]  # between the model's splits, if a grid has a value in every one
    within: NotRequired[float]
    offsets: NotRequired[list[float]]
    links: NotRequired[dict[str, dict[str, Value] | str]]  # a text is a formula
    unit: NotRequired[Literal["years"]]  # of a date, whose twins keep the day and the month


class ColumnDomain(TypedDict):
    type: str
    values: NotRequired[list[Value]]
    min: NotRequired[Value]
    max: NotRequired[Value]


class Band(TypedDict):
    name: str
    edge: float | None  # the lower one; None for a lowest band that has none


class Decision(TypedDict):
    """`favourable` and `positive` are lists where they name several decisions. Under `bands`, they name bands."""

    kind: OutputKind
    classes: list[Value] | None
    favourable: Value
    threshold: float | None
    positive: Value  # the label that counts as approval
    tolerance: NotRequired[float | str]  # an amount, or a percentage such as "5%"
    bands: NotRequired[list[Band]]  # from the lowest
    top: NotRequired[float]  # then `threshold` is the cut-off that it gave
    noise: NotRequired[float]  # under `top`, a score this close to the cut-off ties with it
    lower_is_better: NotRequired[bool]
    scored: NotRequired[list[Value]]  # the classes whose probabilities add up to the score
    favourable_class: NotRequired[Value]  # under `bands` and `tolerance`
    labels: NotRequired[dict[str, str]]  # the names that people read, by label


class PrepareRecord(TypedDict):
    """The user's feature code."""

    name: str
    sha256: str | None  # of its module; None if it was given as an object
    object_sha256: NotRequired[str]  # then, of that object
    padded: NotRequired[bool]  # each batch was given rows that hold every level


class ModelRecord(TypedDict):
    kind: str
    name: NotRequired[str]  # this and the next two are as the user gave them
    version: NotRequired[str]
    owner: NotRequired[str]
    source: str | None
    sha256: str | None  # of its file
    object_sha256: NotRequired[str]  # of the model itself, if it was passed in memory
    inputs: list[Value]  # with `prepare`, the raw columns
    prepare: NotRequired[PrepareRecord]
    fast_path: bool
    no_fast_path: NotRequired[str]  # why not, in a sentence


class JoinCounts(TypedDict):
    """The first three count the data's rows, and add up to all of them."""

    matched: int
    unmatched: int
    contradicted: int  # their id is one of the `contradictory` ones
    repeated_in_data: int  # ids
    rows: int  # of the second table
    unused: int  # its rows whose id the data lacks
    repeated: int  # ids that it has more than once
    contradictory: int  # those among them whose rows differ


class DemographicsRecord(JoinCounts):
    source: str | None
    sha256: str | None
    object_sha256: NotRequired[str]
    columns: list[str]  # those that were joined


class DataRecord(TypedDict):
    source: str | None
    sha256: str | None
    object_sha256: NotRequired[str]  # of the rows, if they were passed in memory
    rows: int
    array: bool
    demographics: NotRequired[DemographicsRecord]


class BaselineRecord(TypedDict):
    paired: bool
    model: ModelRecord
    sha256: str | None


class Provenance(TypedDict):
    definition: dict[str, Definition]
    decision: Decision
    model: ModelRecord
    data: DataRecord
    columns: dict[str, ColumnDomain]
    redacted: bool
    settings: dict[str, JsonValue]
    reproduce: str
    evenhand: str
    date: NotRequired[str]  # the day on which the run ended, in UTC, as 2030-01-31


class WarningRecord(TypedDict):
    code: str  # one of `notices.MEANINGS`
    message: str
