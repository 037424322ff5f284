"""The scripts in `templates/`, which go into a plan's folder. They run in Python 3.6, and without irkit."""

from importlib.resources import files
from string import Template


def script(name: str, **values: object) -> str:
    """Give names from a model as `ascii()` literals, so that none can become code."""
    return Template((files("irkit.fitting") / "templates" / f"{name}.in").read_text("utf-8")).substitute(values)
