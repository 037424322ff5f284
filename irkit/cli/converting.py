"""The options that `convert` and `fit` share."""

import click

from irkit.cli.common import spellings

strip_option = click.option(
    *spellings("strip_quantization"),
    "--strip-quantisation",
    "strips",
    is_flag=True,
    help="Make a float model of a quantised one. This is not exact.",
)
