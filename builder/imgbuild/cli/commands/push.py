from pathlib import Path

import click

from imgbuild.cli import options, output
from imgbuild.errors import UsageError


@click.command("push")
@click.argument("image")
@click.option("--to", "repository", required=True, metavar="REGISTRY/REPO", help="imgbuild chooses the tag.")
@click.option(
    "--smoke",
    "smoke_reports",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A smoke.json of this image, to keep with it.",
)
@click.option("--label", "labels", multiple=True, metavar="NAME=VALUE", help="A label besides imgbuild's own.")
@output.json_option
def command(image: str, repository: str, smoke_reports: tuple[Path, ...], labels: tuple[str, ...]) -> None:
    """Publish an image under an immutable tag, with its SBOM and test results."""
    from imgbuild.checks import failures
    from imgbuild.cli.transfers import showing_layers
    from imgbuild.references import checked_tag, split_tag
    from imgbuild.release.push import large_layers, push_image

    if split_tag(checked_tag(repository, place="--to"))[1]:
        remedy = "Name the repository alone. `imgbuild promote` adds tags of your own."
        raise UsageError("imgbuild chooses the tag", place="--to", remedy=remedy)
    if not all(label.find("=") > 0 for label in labels):
        raise UsageError("expected NAME=VALUE", place="--label")
    added, site = dict(label.split("=", 1) for label in labels), options.site_of({})
    engine = options.open_engine()
    for warning in large_layers(engine, image):
        output.warn(warning)
    with showing_layers() as progress:
        pushed = push_image(
            image, repository, engine, site, labels=added, smoke_reports=smoke_reports, progress=progress
        )
    output.publish(pushed)
    if not pushed.attached:
        output.warn("the tag holds another assembly of the same key; it stays as it is, with its own results")
    elif not pushed.uploaded:
        output.note("the registry has it already")
    elif not pushed.provenance:
        output.note("it has no provenance, because this engine does not use the containerd image store")
    if failed := failures(pushed.checks):
        output.warn(f"its audit failed {', '.join(check.name for check in failed)}, so `promote` will refuse it")
    output.note(f"attached: {', '.join(pushed.attached) or 'nothing'}")
    output.say(f"{pushed.image}@{pushed.digest}")
