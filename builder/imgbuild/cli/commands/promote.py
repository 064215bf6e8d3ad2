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
    from imgbuild.release.promote import moving_tag, promote
    from imgbuild.reports.releases import PromoteReport

    tag = moving_tag(written, checked_reference(image, place="IMAGE"))
    published = require_published(image, options.site_of({}))
    report = output.publish(PromoteReport(digest=published.image.digest))
    try:
        promote(published, tag, report, override=(override or "").strip())
    finally:
        output.checks_table(report.checks)
    if report.overridden:
        output.warn("promoted against the evidence; the override is recorded in the registry")
    output.say(f"{report.image} is now {report.digest}")
