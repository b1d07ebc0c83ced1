"""Group faces, keep a userbase, train face spaces and run experiments. To search, use findface.

eigenfaces group album/ --users people.npz --report people.html
eigenfaces enroll people/ --users people.npz
eigenfaces recognize photo.jpg --users people.npz
eigenfaces train faces/ -k 10 -o space.npz
eigenfaces evaluate recognition gallery/ probes/ -k 1..20 --report report.html
"""

import importlib
from collections.abc import Mapping
from typing import Any

from . import console

# NAME: (module, help). The module has NAME_arguments(parser) and NAME(options), or NAME_ where that
# would hide a builtin. A table in place of the module makes a group of commands.
type Table = Mapping[str, tuple[str | Table, str]]

EXPERIMENTS: Table = {
    "recognition": ("evaluate", "count the right names"),
    "verification": ("evaluate", "count false verdicts"),
    "detection": ("evaluate", "score a search against labels"),
}
COMMANDS: Table = {
    "train": ("spaces", "compute a face space from faces"),
    "show": ("spaces", "describe a face space, userbase or detector"),
    "project": ("spaces", "print a face's coefficients and error"),
    "morph": ("spaces", "blend two faces in the face space"),
    "isface": ("spaces", "tell faces from other pictures"),
    "enroll": ("users", "add people to a userbase, or create one"),
    "list": ("users", "show a userbase's people and pictures"),
    "remove": ("users", "forget a person, or one picture"),
    "rename": ("users", "change a person's name, or join two people"),
    "recognize": ("users", "say whose each face is"),
    "verify": ("users", "say whether a face is this person's"),
    "compare": ("users", "say whether two pictures are of one person"),
    "group": ("group", "group the faces in photos by person"),
    "evaluate": (EXPERIMENTS, "measure recognition, verification or detection"),
}


class _Command(console.Parser):
    """A subcommand, whose module is imported only if it is chosen."""

    home: tuple[str, str] | None = None

    def parse_known_args(self, *args: Any, **kwargs: Any) -> Any:
        if self.home is not None:
            (module, name), self.home = self.home, None
            functions = vars(importlib.import_module(f".{module}", __package__))
            self.add_json()
            functions[f"{name}_arguments"](self)
            self.set_defaults(command=functions.get(name) or functions[f"{name}_"])
        return super().parse_known_args(*args, **kwargs)


def parser() -> console.Parser:
    parser = console.Parser(prog="eigenfaces", description=__doc__, epilog=console.EXIT_STATUS)
    parser.add_version()
    _add_commands(parser, COMMANDS, "COMMAND")
    return parser


def _add_commands(parser: console.Parser, table: Table, metavar: str) -> None:
    commands = parser.add_subparsers(required=True, metavar=metavar, parser_class=_Command)
    for name, (home, about) in table.items():
        command = commands.add_parser(name, help=about, description=about)
        if isinstance(home, str):
            command.home = home, name
        else:
            _add_commands(command, home, "EXPERIMENT")
