"""Against other people's readers and writers, in an environment of their own: see the Makefile."""

import os

from astropy.utils import data, iers

# Astropy would fetch tables of time, and for sigpyproc a list of observatories.
data.conf.allow_internet = False
iers.conf.auto_download = False
# hdf5plugin is for this process alone.
os.environ["HDF5_PLUGIN_PATH"] = os.devnull
