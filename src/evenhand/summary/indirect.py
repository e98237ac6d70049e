"""What indirect twins show about one attribute."""

from typing import NotRequired

from evenhand.summary.rates import Driver, Rate


class Indirect(Rate):
    """Real rows against their indirect twins. The interval includes the fitting."""

    floor: float  # the rate that the same method gives when the group labels are shuffled
    drivers: list[Driver]
    unsettled: NotRequired[str]  # why no limit on this rate can pass; completes "It cannot pass, because ..."
