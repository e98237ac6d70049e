"""Answers that hold for every row of the domain. Start reading at `prover.py`."""
