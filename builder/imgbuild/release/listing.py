"""What there is to build, and what there is to pull."""

from collections.abc import Collection

from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import read_stack
from imgbuild.release.catalogue import released_images
from imgbuild.reports.releases import ListedImage, ListedStack, ListReport


def list_for(definitions: Definitions, archs: Collection[str]) -> ListReport:
    """The stacks and the released images that serve all of these archs."""
    stacks = {name: read_stack(definitions, name) for name in definitions.names("stacks")}
    return ListReport(
        default=definitions.default_stack,
        stacks=[
            ListedStack(name=name, **dict(stack)) for name, stack in stacks.items() if set(archs) <= set(stack.archs)
        ],
        images=[ListedImage(**dict(image)) for image in released_images() if image.runs_on(archs)],
    )
