"""Lists what programs can rely on: names, parameters, flags and config keys."""

import dataclasses
import inspect

import typer

import evenhand
from evenhand.cli import app
from evenhand.strategies import STRATEGIES


def public_surface():
    return {"python": _python_names(), "commands": _commands(typer.main.get_command(app)), "set": _parameters()}


def _python_names():
    """Each public name, with the parameters that may be given by position."""
    things = {name: getattr(evenhand, name) for name in evenhand.__all__}
    for owner in (evenhand.Result, evenhand.Monitor):
        public = [name for name in dir(owner) if not name.startswith("_")]
        things |= {f"{owner.__name__}.{name}": getattr(owner, name) for name in public}
    return {name: _positional(thing) for name, thing in things.items()}


def _positional(thing):
    function = thing.__init__ if inspect.isclass(thing) else thing
    if not inspect.isfunction(function):
        return []
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]


def _commands(command, path="evenhand"):
    """Each command's arguments by their position, and its flags."""
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    options = [parameter for parameter in command.params if parameter.param_type_name == "option"]
    flags = sorted(flag for option in options for flag in (*option.opts, *option.secondary_opts))
    found = {path: [f"argument {number + 1}" for number in range(len(arguments))] + flags}
    for name, subcommand in getattr(command, "commands", {}).items():
        found |= _commands(subcommand, f"{path} {name}")
    return found


def _parameters():
    return {name: [field.name for field in dataclasses.fields(method)] for name, method in STRATEGIES.items()}
