"""The figures that stand beside an audit's rates. Each is measured by one file in `measure/figures/`."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from evenhand.summary.basics import Curve, Direction, Value
from evenhand.summary.harm import Harm
from evenhand.summary.impact import Impact
from evenhand.summary.rates import GroupFlips, Rate


class ScoreGaps(TypedDict):
    """A row's gap is the highest score among it and its twins, less the lowest."""

    mean: float
    p95: float
    max: float
    large: float  # the size from which a gap counts as large
    large_without_flip: int


class Move(TypedDict):
    """Of the `of` rows in one band, how many have a twin in another. A row may have twins in several."""

    band: str
    twin_band: str
    direction: Direction
    rows: int
    of: int
    weighted_share: NotRequired[float]


class Spread(TypedDict):
    mean: float
    p5: float
    p25: float
    median: float
    p75: float
    p95: float


class OutputChanges(TypedDict):
    """A row's change is the mean output of its twins, less its own."""

    group: str
    rows: int
    higher: int  # rows with a twin whose output is higher by more than the tolerance
    lower: int
    amount: Spread
    standard_error: float | None  # of the mean amount; None for a single row
    share: Spread | None  # of the row's own output, where that is not 0


class DecisionCount(TypedDict):
    decision: Value
    rows: int
    weighted_share: NotRequired[float]


class Approval(TypedDict):
    """What real rows get. Under a tolerance there are no decisions to count, and so there is `mean_output`."""

    rows: int
    sampled: bool  # the rows are a random few, as they are outside an audit
    rate: float | None  # None if no decision counts as approval
    weighted: NotRequired[bool]  # `rate` and `mean_output` are
    approved: NotRequired[int]
    decisions: NotRequired[list[DecisionCount]]
    mean_output: NotRequired[float]


class OutputError(TypedDict):
    """Of the outputs against the true values: the root of the mean squared error, and the mean absolute error."""

    rows: int
    rmse: float
    mae: float


# One column's part in a hot spot. It is written as a call because `in` is a Python keyword.
Condition = TypedDict(
    "Condition",
    {
        "column": str,
        "in": NotRequired[list[Value]],
        "not_in": NotRequired[list[Value]],
        "at_least": NotRequired[float],
        "below": NotRequired[float],
    },
)


class HotSpot(Harm):
    """`confirmed` and `elsewhere` are rates on rows that were not used to find the spot."""

    protected: str
    conditions: list[Condition]
    share_of_rows: float
    share_of_flips: float
    confirmed: Rate
    elsewhere: Rate
    groups: list[GroupFlips]


class GroupRates(TypedDict):
    group: str
    rows: int
    decides: NotRequired[bool]  # False for a small group, and for the rows without a group
    approval: NotRequired[float | None]
    accuracy: NotRequired[float | None]
    true_positive_rate: NotRequired[float | None]
    false_positive_rate: NotRequired[float | None]
    mean_output: NotRequired[float | None]  # under a tolerance


class Gaps(TypedDict, total=False):
    """Each rate's largest value less its smallest, among the groups that decide; or among all, unless two do."""

    approval: float
    accuracy: float
    true_positive_rate: float
    false_positive_rate: float
    mean_output: float


class Groups(TypedDict):
    protected: list[str]
    groups: list[GroupRates]
    gaps: Gaps


class Quality(TypedDict):
    """The first three are None only in a repair whose outputs are judged by their error alone."""

    accuracy: float | None
    balanced_accuracy: float | None
    f1: float | None
    auc: float | None
    approval: float | None


class ProxyColumn(TypedDict):
    column: str
    auc: float


class Proxy(TypedDict):
    protected: str
    auc: float  # of all other columns together
    columns: list[ProxyColumn]
    left_out: NotRequired[list[str]]  # the model's texts, dates and ids, which are not measured


class EntryFigures(Harm, total=False):
    """Figures for one entry of `attributes`."""

    blind: Literal["no-input", "no-effect"]  # the model does not take the attribute, or no twin moved its output
    impact: Impact
    groups: list[GroupFlips]
    combinations: list[GroupFlips]  # in place of `groups`, for all attributes together
    score_gaps: ScoreGaps
    cutoffs: Curve  # the flip rate by cut-off
    moves: list[Move]
    changes: list[OutputChanges]


class AuditFigures(TypedDict, total=False):
    """Figures for the audit as a whole. The report shows them in this order."""

    hot_spots: list[HotSpot]
    proxies: list[Proxy]
    groups: list[Groups]
    quality: Quality | None
    approval: Approval
    error: OutputError
