"""A proof: whether any row of the domain flips, the largest gap, and bounds on the rate."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd

from evenhand.config.jobs import ProveOptions
from evenhand.doubts import Doubt
from evenhand.jobs.ci_files import write_verdict
from evenhand.jobs.run import Run
from evenhand.measure.figures.approval import in_probe
from evenhand.notices import Notice, counted
from evenhand.numerics.arrays import Rows
from evenhand.progress import Progress, silent
from evenhand.proofs.evidence import witness_table
from evenhand.proofs.narrowings import narrowings
from evenhand.proofs.prover import Prover
from evenhand.proofs.real_rows import with_blanks, within_domain
from evenhand.proofs.record import proof_by_bounds, proof_by_construction
from evenhand.repairs.alike import overwrites_twins
from evenhand.results.examples import example_pairs
from evenhand.results.gate import doubt_records
from evenhand.results.limits import limits_for, looser_limits
from evenhand.results.proof_gate import applicable_limits, proof_gate
from evenhand.results.result import Result
from evenhand.study.model_splits import on_model_splits
from evenhand.study.plan import Plan, make_plan
from evenhand.study.study import Study, open_study
from evenhand.summary.proof import Proof
from evenhand.summary.whole import Sections
from evenhand.trust.gaps import declared_gaps
from evenhand.trust.proof_review import doubts_on_proof
from evenhand.trust.review import INCOMPLETE
from evenhand.workers.executor import Executor, thread_limit

_IGNORES_CONSTRAINTS = Notice(
    "constraints", "A proof covers the whole domain, so a witness need not satisfy the constraints."
)


class Proved(NamedTuple):
    proof: Proof
    witnesses: pd.DataFrame
    widest_pair: Rows | None = None


def run_prove(options: ProveOptions, progress: Progress = silent) -> Result:
    limits, unchecked = applicable_limits(options.gate)
    plan = make_plan(options.setup, needs_data=False, whole=True)
    limits = limits_for(limits, plan)
    study = study_to_prove(plan)
    run = Run("prove", options, study)
    proved = prove_study(study, run, options.time, options.run.cluster, progress)

    # A model that cannot tell twins apart does so for no row, inside the domain or outside.
    is_outside = ~within_domain(study.plan) & plan.has_data & (proved.proof["method"] == "bounds")
    outside = study.plan.rows[is_outside]
    run.warnings += [*unchecked, *looser_limits(limits), *_on_coverage(plan, len(outside))]
    doubts: list[Doubt] = [INCOMPLETE]
    if run.interruption is None:
        with run.confirming():
            doubts = list(doubts_on_proof(study, outside, proved.widest_pair))
    records = doubt_records(doubts, list(declared_gaps(plan)), limits, redact=options.run.redact)
    gate = proof_gate(limits, options.max_gap, proved.proof, records)
    sections: Sections = {"proof": proved.proof, "doubts": records, "gate": gate}
    sections.update(in_probe(study))  # type: ignore[typeddict-item]  # Sections extends their type
    result = run.finish(sections, other_tables={"witnesses": [proved.witnesses]} if len(proved.witnesses) else None)
    write_verdict(options.gate, result)
    return result


def study_to_prove(plan: Plan) -> Study:
    with thread_limit(plan.setup.jobs):
        return open_study(on_model_splits(with_blanks(plan)))


def prove_study(study: Study, run: Run, seconds: float, cluster: str | None, progress: Progress) -> Proved:
    """Raises ConfigError for what cannot be proved. After an interruption, the bounds hold as they stand."""
    plan = study.plan
    if not plan.schema.is_read[plan.twins.columns].any():
        return Proved(proof_by_construction(study, "not-given"), pd.DataFrame())
    if overwrites_twins(plan):
        return Proved(proof_by_construction(study, "overwritten"), pd.DataFrame())
    jobs = plan.setup.jobs
    with thread_limit(jobs):
        prover = Prover(study)
    run.warnings += narrowings(plan)
    with (
        Executor(prover.workshop, jobs=jobs, cluster=cluster) as executor,
        thread_limit(jobs, fast=True),
        run.keeping_partial_results("The bounds hold, but more time could narrow them."),
    ):
        prover.run(seconds, executor, progress)
    proof = proof_by_bounds(study, prover, was_interrupted=run.interruption is not None)
    table = witness_table(study, prover.witnesses)
    for position, shown in enumerate(table.get("_shows", [])):
        (example,) = example_pairs(table.iloc[[position]], plan.schema.names, plan.setup.id)
        if shown == "flip":
            proof["witness"] = example
        else:
            proof["gap"]["witness"] = example
    return Proved(proof, table, None if prover.witnesses.gap is None else prover.witnesses.gap.rows)


def _on_coverage(plan: Plan, outside: int) -> list[Notice]:
    notices = [] if plan.constraints is None else [_IGNORES_CONSTRAINTS]
    if outside:
        lie = counted(outside, "real row lies", "real rows lie")
        notices.append(
            Notice("outside-domain", f"{lie} outside the declared domain, which is all that a proof covers.")
        )
    return notices
