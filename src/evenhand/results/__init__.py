"""A result and its folder: provenance, redaction, the baseline and the gate."""
