"""Readers for the values of options."""

import argparse
import math

_SWITCHES = {"true": True, "false": False}


def positive_number(text: str) -> float:
    number = _number(text)
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0")
    return number


def whole_number(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number, 0 or more")
    return int(text)


def count(text: str) -> int:
    if not text.strip().isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def number_range(text: str) -> tuple[float, float]:
    bounds = [_number(part) for part in text.split(",")]
    if len(bounds) != 2 or not -math.inf < bounds[0] < bounds[1] < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not LOW,HIGH, such as 0,100")
    return bounds[0], bounds[1]


def name_and_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name.strip(), value


def parameter(text: str) -> tuple[str, float]:
    """Read a tracker's NAME=VALUE, where the value is a number, true or false."""
    name, value = name_and_value(text)
    word = value.strip().lower()
    if word in _SWITCHES:
        return name, _SWITCHES[word]
    return name, int(word) if word.isdecimal() else _number(word)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number") from None
