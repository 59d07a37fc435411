"""`simnet animate`: a run folder or a track file, as a GIF, an MP4, an HTML player or a window."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nodes.errors import InputError
from simnet.cli.options import LENGTH_OPTIONS, TABLE_OPTIONS, with_options
from simnet.cli.output import progress


@with_options(form={**TABLE_OPTIONS, "anchor_unit": LENGTH_OPTIONS["anchor_unit"]})
def animate(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="RUN_DIR|TRACK", help="A folder from `run --out`, a track or a fused series."
        ),
    ],
    form: dict[str, Any],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="FILE", help="A .gif, .mp4 or .html. Without it, a window."
        ),
    ] = None,
    anchors: Annotated[Path | None, typer.Option(metavar="FILE", help="Anchors to show.")] = None,
    truth: Annotated[Path | None, typer.Option(metavar="FILE", help="A truth to show.")] = None,
    duration: Annotated[float, typer.Option(metavar="SECONDS", help="How long it plays.")] = 15,
    width: Annotated[int, typer.Option(metavar="PIXELS", help="Of the 16:9 picture.")] = 1280,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The heading.")] = None,
    floor_plan: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="A PNG or JPEG to lay under the map.")
    ] = None,
    floor_extent: Annotated[
        str | None,
        typer.Option(metavar="LEFT,BOTTOM,RIGHT,TOP", help="The floor plan's edges, in metres."),
    ] = None,
) -> None:
    """Animate a run, a track or a fused series."""
    from simnet import pictures
    from simnet.known import validated
    from simnet.saved.sources import load_result
    from simnet.tables import Format, check_output

    if output:
        check_output(output, source, anchors, truth, floor_plan)
    if floor_extent and not floor_plan:
        raise InputError("--floor-extent places an image. Give one with --floor-plan.")
    plan = pictures.FloorPlan(floor_plan, _edges(floor_extent)) if floor_plan else None
    result = load_result(source, anchors, truth, validated(Format, form))
    with progress("Drawing") as report:
        pictures.animate(
            result,
            output,
            duration=duration,
            width=width,
            title=title,
            floor_plan=plan,
            progress=report,
        )
    if output:
        typer.echo(
            f"Wrote {output}: {duration:g} s, {output.stat().st_size / 1e6:.1f} MB", err=True
        )


def _edges(text: str | None) -> tuple[float, float, float, float]:
    try:
        left, bottom, right, top = map(float, (text or "").split(","))
    except ValueError:
        raise InputError(
            "--floor-plan needs the image's edges in metres: --floor-extent LEFT,BOTTOM,RIGHT,TOP."
        ) from None
    return left, bottom, right, top
