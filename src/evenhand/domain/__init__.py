"""Which rows can exist, and which are twins: columns, links, constraints and realism."""
