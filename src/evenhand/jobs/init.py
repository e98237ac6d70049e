"""Writes a first config for a model and its data, with the links that the data shows."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from evenhand.config import FORMAT, Setup, TwinSpec
from evenhand.config.recording import recorded
from evenhand.config.writing import toml, toml_key
from evenhand.domain.attribute import Attribute
from evenhand.domain.discovery.maps import weakly_supported
from evenhand.domain.links import has_words, link_values, relation
from evenhand.domain.one_hot import DROPPED_LEVEL, indicators_of, name_for_dropped
from evenhand.errors import ConfigError
from evenhand.indirect.candidates import candidates
from evenhand.report.formats import printable
from evenhand.study.plan import Plan, make_plan
from evenhand.study.suggestions import Links
from evenhand.tables.dataset import open_dataset
from evenhand.tables.frames import labels_by_name

_USUALLY_PROTECTED = {"sex", "gender", "race", "ethnicity", "age", "religion", "disability"}
_DATES_OF_BIRTH = {"dob", "dateofbirth", "birthdate"}
_MOST_TWIN_VALUES = 12
_MOST_COLUMN_VALUES = 20


def write_config(setup: Setup, path: Path, *, force: bool = False) -> Plan:
    if path.exists() and not force:
        raise ConfigError(f"{path} exists. Name another file with --config, or replace it with --force.")
    plan = make_plan(setup if setup.data is None else _with_guesses(setup))
    lines = [*_general_lines(plan, path.parent)]
    proxies = candidates(plan)
    for attribute in plan.twins.attributes:
        lines += ["", *_twin_lines(plan, attribute), *_shift_lines(attribute.name, proxies.get(attribute.name, {}))]
    lines += ["", *_column_lines(plan)]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Name another file with --config.") from None
    return plan


def _with_guesses(setup: Setup) -> Setup:
    """Fills in the protected columns if none is named, and the one-hot groups among them."""
    frame = open_dataset(setup.data, setup.read, setup.protected, strict=()).frame
    names = list(labels_by_name(frame))
    usual = [name for name in names if name.lower() in _USUALLY_PROTECTED and name != setup.target]
    if not any(name.lower() == "age" for name in names):
        usual += [name for name in names if re.sub("[ _-]", "", name.lower()) in _DATES_OF_BIRTH]
    stems = dict.fromkeys(re.split("[_=]", name)[0] for name in names)  # "race" for "race_Black"
    usual += [stem for stem in stems if stem.lower() in _USUALLY_PROTECTED and stem not in names]
    groups = {name: indicators_of(name, frame) for name in setup.protected or usual if name not in names}
    twins = {
        name: TwinSpec(one_hot=columns, dropped=name_for_dropped(name, columns, frame))
        for name, columns in groups.items()
        if columns
    }
    protected = setup.protected or [name for name in usual if name in names or name in twins]
    return setup.changed(protected=protected, twins=twins | setup.twins)


def _general_lines(plan: Plan, folder: Path) -> Iterator[str]:
    setup = plan.setup
    classes = plan.model.classes or plan.target_values or ["approved"]
    yield "# Run `evenhand audit` in this folder. Flags override this file, and its paths are relative to it."
    yield f"format = {FORMAT}"
    yield f"model = {toml(_seen_from(folder, str(plan.loaded.source)))}"
    yield f"data = {toml(_seen_from(folder, str(setup.data)))}"
    yield f"protected = {toml(plan.twins.names)}"
    yield _optional("target", setup.target, "outcome", "the true outcome; never a model input")
    yield _optional("id", setup.id, "application_id", "names rows in the output")
    if setup.demographics is not None:
        yield f"demographics = {toml(_seen_from(folder, str(setup.demographics)))}  # joined on the id"
    if setup.weight is not None:
        yield f"weight = {toml(setup.weight)}"
    yield _optional(
        "favourable", setup.favourable, classes[-1], "the decision that people want; gives flips a direction"
    )
    yield from _decision_lines(setup)
    if setup.prepare is not None:
        yield f"prepare = {toml(_seen_from(folder, setup.prepare))}  # from raw rows to the model's inputs"
    if setup.output is not None:
        yield f"output = {toml(setup.output)}"


def _decision_lines(setup: Setup) -> Iterator[str]:
    given = recorded(setup)
    yield "# The deployed decision: at most one of the next four lines. Without any, the model's own is tested."
    yield _optional("threshold", given.get("threshold"), 0.5, "the deployed cut-off on its probability")
    yield _optional("tolerance", given.get("tolerance"), "5%", "for a price or a limit: how far it may move")
    yield _optional("bands", given.get("bands"), {"approve": 0, "refer": 0.2, "decline": 0.45}, "by their lower edges")
    yield _optional("top", given.get("top"), 0.1, "the share of rows that is selected")
    yield _optional("lower_is_better", setup.lower_is_better, example=True, meaning="the score is a risk or a price")
    if setup.labels:
        yield f"labels = {toml(setup.labels)}"


def _seen_from(folder: Path, place: str) -> str:
    return place if "://" in place else os.path.relpath(place, folder)


def _optional(key: str, value: object, example: object, meaning: str) -> str:
    if value is None:
        return f"# {key} = {toml(example)}  # {meaning}"
    return f"{key} = {toml(value)}  # {meaning}"


def written_links(plan: Plan) -> dict[str, Links]:
    """The suggested links that the config declares. The weakly supported ones are only comments in it."""
    written = {}
    for attribute in plan.twins.names:
        links = _suggested(plan, attribute)
        weak = weakly_supported(plan.schema, plan.rows, links)
        if strong := {linked: link for linked, link in links.items() if linked not in weak}:
            written[attribute] = strong
    return written


def _suggested(plan: Plan, attribute: str) -> Links:
    return plan.suggested.get(attribute, {}) | plan.retyping.get(attribute, {})


def _twin_lines(plan: Plan, attribute: Attribute) -> Iterator[str]:
    yield f"[twins.{toml_key(attribute.name)}]"
    spec = plan.specs[attribute.name]
    if spec.one_hot:
        yield f"one_hot = {toml(spec.one_hot)}"
        if spec.dropped is not None:
            yield f"dropped = {toml(spec.dropped)}  # names the level of rows in which none of them is set"
    elif attribute.column.dates is not None:
        yield "# within = 5  # compare only the same birthday up to 5 years earlier or later; default: in every year"
    elif attribute.column.numeric:
        yield "# within = 5  # compare only nearby values, or list some: values = [...]; default: all"
    else:
        yield _comment(f"values = {toml(attribute.definition['values'][:_MOST_TWIN_VALUES])}  # default: all")
    links = _suggested(plan, attribute.name)
    weak = weakly_supported(plan.schema, plan.rows, links)
    for linked, link in links.items():
        line = f"links.{toml_key(linked)} = {toml(link)}"
        if linked in weak:
            yield _comment(f"Some values of {linked} go with one {attribute.name} here, but that may be chance.")
            yield _comment(f"Uncomment the next line if they restate it, and else add: ignore = {toml([linked])}")
            yield _comment(line)
            continue
        yield _comment(f"In the data, {linked} {relation(link)} {attribute.name}, so it changes with it in each twin.")
        if has_words(link):
            yield "# Words pair up by position. Add first names, and any other words that tell the groups apart."
        if DROPPED_LEVEL in link_values(link):
            yield f"# {DROPPED_LEVEL} is the level that has no column of its own. You may write its name instead."
        yield _comment(f"To hold it fixed instead, replace the next line by: ignore = {toml([linked])}")
        yield line
    for linked, sign in plan.unexplained.get(attribute.name, {}).items():
        yield _comment(f"{sign}. Write its formula in the next line, or else add: ignore = {toml([linked])}")
        yield _comment(f'links.{toml_key(linked)} = "..."')


def _shift_lines(attribute: str, proxies: dict[str, float]) -> Iterator[str]:
    """Only ever comments: which columns are legitimate grounds is not for the data to say."""
    if not proxies:
        return
    strengths = ", ".join(f"{name} {auc:.2f}" for name, auc in proxies.items())
    yield _comment(f"These columns predict {attribute} (AUC; 0.5 is chance): {strengths}.")
    yield "# For indirect twins, list those that are no legitimate grounds, causes before effects. The rest are held."
    yield _comment(f"shifts = {toml(list(proxies))}")


def _column_lines(plan: Plan) -> Iterator[str]:
    yield "# The domain, as inferred from the data. Uncomment the header and a line to change it."
    yield "# [columns]"
    for name, domain in plan.schema.describe().items():
        if domain["type"] != "carried" and len(domain.get("values", [])) <= _MOST_COLUMN_VALUES:
            yield _comment(f"{toml_key(name)} = {toml(domain)}")


def _comment(text: str) -> str:
    """A line break in the user's text would end the comment, and the rest would be read as an option."""
    return printable(f"# {text}")
