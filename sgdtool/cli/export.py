"""sgdtool export"""

import click

from sgdtool.cli.common import PATH, model_argument
from sgdtool.data.sources import find_sources
from sgdtool.errors import needing_extra
from sgdtool.output import refuse_overwriting, writing


@click.command(short_help="Write a model for another program.")
@model_argument
@click.option("--format", "kind", type=click.Choice(["liblinear", "json", "onnx"]), required=True)
@click.option("-o", "--out", type=PATH, required=True, metavar="FILE", help="Or - for standard output.")
def export(model_path: str, kind: str, out: str) -> None:
    """Write MODEL in another format, for features as they are written in the data.

    \b
      sgdtool export data.svm.model --format onnx -o data.onnx
    """
    from sgdtool.model.as_json import write_json
    from sgdtool.model.file import read_model
    from sgdtool.model.liblinear import write_liblinear

    write = write_json if kind == "json" else write_liblinear
    if kind == "onnx":
        with needing_extra("onnx"):
            from sgdtool.model.as_onnx import write_onnx as write
    refuse_overwriting(out, find_sources([model_path]))
    model = read_model(model_path)
    with writing(out) as stream:
        write(model, stream)
