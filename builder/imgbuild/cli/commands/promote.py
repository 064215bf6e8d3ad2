import click

from imgbuild.cli import options, output


@click.command("promote")
@click.argument("image")
@click.option("--to", "written", required=True, metavar="TAG", help="The tag to move, in the image's repository.")
@click.option("--override", metavar="REASON", help="Move it against the evidence. The registry keeps the reason.")
@output.json_option
def command(image: str, written: str, override: str | None) -> None:
    """Move a tag to a pushed image that has passed its tests."""
    from imgbuild.references import checked_reference
    from imgbuild.release.evidence import require_published
    from imgbuild.release.promote import moving_tag, promote, weigh_evidence

    tag = moving_tag(written, checked_reference(image, place="IMAGE"))
    published = require_published(image, options.site_of({}))
    output.document["digest"] = published.image.digest
    output.show_checks(checks := weigh_evidence(published))
    overridden = promote(published, tag, checks, override=(override or "").strip())
    output.document |= {"image": (moved := f"{published.repository.name}:{tag}"), "overridden": overridden}
    if overridden:
        output.warn("promoted against the evidence; the override is recorded in the registry")
    output.say(f"{moved} is now {published.image.digest}")
