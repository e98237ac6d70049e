"""A model bound to its data: the plan, the set-up checks, the decision rule, and verdicts on twins."""
