"""Reaching sources without an engine."""

from imgbuild.network.site import Site
from imgbuild.sources.base import Access


def access(site=None, **settings):
    return Access(site or Site(**settings), engine=None)
