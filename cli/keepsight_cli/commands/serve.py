"""`keepsight serve`: one option for each of the server's settings."""

import argparse

from pydantic import ValidationError

from keepsight_cli.errors import CommandError
from keepsight_server.errors import StartupError
from keepsight_server.settings import Settings

# Anyone on the machine can read a process's arguments.
_ENVIRONMENT_ONLY = {"tokens"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Each option is also a variable: --max-sessions is KEEPSIGHT_MAX_SESSIONS."
    for name, field in Settings.model_fields.items():
        if name in _ENVIRONMENT_ONLY:
            continue
        text = (field.description or "").replace("%", "%%")
        if field.annotation is bool:
            parser.add_argument(_option(name), action="store_const", const=True, help=text)
            continue
        if isinstance(field.default, str | int | float) and field.default != "":
            text += f" Default: {field.default}"
        parser.add_argument(_option(name), metavar=name.rpartition("_")[2].upper(), help=text)


def run(arguments: argparse.Namespace) -> None:
    try:
        settings = Settings(**{k: v for k, v in vars(arguments).items() if v is not None})
    except ValidationError as error:
        raise CommandError(_describe(error)) from None
    from keepsight_server.process.supervisor import serve

    try:
        serve(settings)
    except StartupError as error:
        raise CommandError(str(error)) from error


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _describe(error: ValidationError) -> str:
    # The value is left out, since it may be a secret.
    fault = error.errors()[0]
    message = fault["msg"].removeprefix("Value error, ")
    if not fault["loc"]:
        return message
    name = str(fault["loc"][0])
    return f"{_option(name)} (or KEEPSIGHT_{name.upper()}): {message}"
