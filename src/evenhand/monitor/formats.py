"""The JSON that a monitor stores and shows, as types: its events, its alerts and its status.

Logs that earlier releases wrote must keep opening, so a key may be added but not removed. A `time` is in seconds
since 1970.
"""

from datetime import UTC, datetime
from typing import Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict

from evenhand.report.formats import printable
from evenhand.summary.basics import Row, Value
from evenhand.summary.explanations import Answer
from evenhand.summary.figures import Approval
from evenhand.summary.impact import Impact
from evenhand.summary.provenance import Decision
from evenhand.summary.rates import Rate


def clock(seconds: float) -> str:
    """A `time` as people read it, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")


# Events and alerts


class DifferingTwin(Answer):
    changed: Row  # the cells that differ from the row's; each is None unless values are stored


class Flip(Answer):
    """A row's own answer, and the twins that got another decision."""

    id: str
    differing_twins: int
    row: NotRequired[Row]  # absent unless values are stored
    twins: list[DifferingTwin]  # a long list is cut short


class FlipEvent(Flip):
    kind: Literal["flip", "held"]
    time: float


class AlarmEvent(TypedDict):
    kind: Literal["alarm", "all_clear"]
    time: float
    id: str
    text: str
    checked: int  # the decisions that the alarm had seen by then
    about: NotRequired[Literal["impact"]]  # absent for the alarm on the flip rate


class FlipAlert(FlipEvent):
    text: str


class ReviewAlert(TypedDict):
    kind: Literal["decided"]
    id: str  # the held event's
    time: float
    text: str
    person: Value
    model_decision: Value
    decision: Value  # the final one
    by: str
    note: str


Event: TypeAlias = FlipEvent | AlarmEvent
Alert: TypeAlias = FlipAlert | AlarmEvent | ReviewAlert
"""An event with a `text`, as the callback and the webhook get it."""


def nearest_twin(flip: Flip) -> DifferingTwin:
    """The one that differs from the row in the fewest columns."""
    return min(flip["twins"], key=lambda twin: len(twin["changed"]))


# Held decisions


class Terms(TypedDict):
    """What a reviewer needs to know of the monitor that held a request."""

    decision: Decision | None  # None for a hold of format 1
    choices: list[Value] | None  # the final decision is one of these. None under a tolerance, where it is a number.
    id_column: str | None


class Review(TypedDict):
    decision: Value
    by: str
    note: str
    time: float


class Hold(TypedDict):
    event: FlipEvent
    person: Value  # its cell in the id column, if there is one and values are stored
    row: int | None  # its position in the request; None for a hold of format 1
    terms: Terms
    review: Review | None


class Outcome(TypedDict):
    """What a client is told of a held request."""

    status: Literal["held for review", "decided"]
    rows: list[int]  # the positions of those that flip
    events: list[str]  # one for each of those
    waiting: int
    decisions: NotRequired[list[Value]]  # once none waits, one for each row of the request; None if it was unchecked


def searchable(cells: Row) -> str:
    """The text in which a search for a held decision looks."""
    return " ".join(printable(f"{name}={'' if value is None else value}") for name, value in cells.items()).casefold()


# Processes


class Comparing(TypedDict):
    """How the groups' approval is compared."""

    min_group_rows: int
    references: dict[str, str]  # by attribute, where one is named


class Description(TypedDict):
    """What does not change while a monitor runs."""

    mode: str
    protected: list[str]
    warnings: list[str]  # only their codes unless values are stored
    # Logs of earlier releases may lack these.
    decision: Decision
    approval: Approval | None  # in the trial on real rows, at the start
    comparing: Comparing
    definition: str  # a key that monitors share if they measure the same thing
    linked: list[str]


class Replica(Description):
    """One process that writes to the log, as `evenhand_runs` holds it."""

    id: str
    time: float  # of its last write
    stopped: bool
    limit: float | None
    alarm: bool  # on the flip rate
    # Logs of earlier releases may lack these.
    impact_limit: float | None
    impact_limits: dict[str, float]
    impact_alarm: bool
    alarm_ids: dict[str, str]  # of the rows "rate" and "impact" in `evenhand_alarms`
    started: float
    beats: bool  # whether it writes every few seconds, even without traffic
    log_error: str | None
    problems: list[str]


# The status


class GroupRate(Rate):
    attribute: str
    group: str
    approval: float | None  # these two repeat those under `impact`
    impact_ratio: float | None


class AttributeImpact(Impact):
    attribute: str


class PeriodRate(Rate):
    time: int  # when the period starts
    minutes: int


class OtherDefinition(TypedDict):
    """Something else that was measured in the same log, and is kept apart."""

    definition: str
    protected: list[str]
    linked: list[str]
    decision: Decision | None
    rows: Rate
    running: bool
    alarm: bool  # never once its monitors have stopped


class State(TypedDict):
    format: int
    log_error: str | None
    mode: str | None  # None, as is `time`, if the log names no process
    protected: list[str]
    limit: float | None
    impact_limit: float | None  # the lowest of the next
    impact_limits: dict[str, float]  # by attribute
    alarm: bool  # either of the next two, or that of another definition
    rate_alarm: bool
    impact_alarm: bool
    warnings: list[str]
    decision: Decision | None
    approval: Approval | None
    time: float | None
    definition: str | None
    linked: list[str]
    other_definitions: list[OtherDefinition]
    last_minutes: int | None  # the time range; None for all that the log holds
    running: int  # processes
    problems: list[str]  # with any, the monitor is degraded


class Counts(TypedDict):
    """`http/metrics.py` says what each plain counter means."""

    received: int
    checked: int
    flipped: int
    held: int
    holds_refused: int
    twin_queries: int
    alarms_raised: int
    impact_alarms_raised: int
    alerts: int
    alerts_suppressed: int
    alerts_failed: int
    events_dropped: int
    log_failures: int
    skipped: int
    skipped_by_reason: dict[str, int]
    waiting: int  # received, but neither checked nor skipped
    rows: Rate
    groups: list[GroupRate]
    impact: list[AttributeImpact]


class History(TypedDict):
    """What only the log knows. Events are listed newest first, and periods oldest first."""

    recent: list[FlipEvent]  # held or not
    held_events: list[FlipEvent]  # the newest of those that wait
    awaiting_review: int | None  # None where the log was not read
    alarms: list[AlarmEvent]
    series: list[PeriodRate]


class Status(State, Counts, History):
    """What `Monitor.status`, the route `/status` and `evenhand monitor status --json` give."""


class Health(TypedDict):
    status: Literal["ok", "degraded"]
    problems: list[str]
