"""The `lab schema` command, which prints the JSON Schema of a case or a result."""

from typing import Annotated, Literal

import typer

from lab.cli.output import print_json

Kind = Annotated[
    Literal["case", "result"],
    typer.Argument(help="`case` for case.toml, or `result` for the output of `lab run --json`."),
]


def command(kind: Kind) -> None:
    """Print the JSON Schema of case.toml or of a result."""
    from lab.case.model import CaseFile
    from lab.result import Result

    if kind == "case":
        schema = CaseFile.model_json_schema()
    else:
        schema = Result.model_json_schema(mode="serialization")
    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema})
