"""Runs a shipped stack's own templates and component files against stand-ins for its base and its sources.

upstream.py   the hosts that a stack downloads from, on loopback, and the run itself
apt.py        stand-in apt packages and signed repositories
base.py       a stand-in base image with a real hipcc, and a real Python and ccache
sources/      stand-in source trees; stand_in.py is what their builds share
verl.py       all that the `verl` stack downloads
"""
