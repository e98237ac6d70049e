"""Why an attribute's direct twins flip."""

from typing import Literal, TypeAlias

from typing_extensions import TypedDict

from evenhand.summary.rates import Driver

EffectScale: TypeAlias = Literal["log-odds", "probability", "output", "log of the output", "decision"]


class Interactions(TypedDict):
    """The columns on which the attribute's effect depends, among rows that flip. Empty if it depends on none."""

    scale: EffectScale  # on which the effect was measured
    drivers: list[Driver]
