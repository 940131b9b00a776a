# Your settings. Edit them here, or give them on the command line: make install PREFIX=~/.local

# Where `make install` puts things.
PREFIX ?= /usr/local

# Where everything is built.
BUILD ?= build

# How many files are compiled at once. Each takes up to 1 GB.
JOBS ?= $(shell nproc)

# The CUDA back end is built if a toolkit (12 or 13) is found, unless CUDA is no. CUDA_HOME is
# needed only for one that is in an unusual place.
CUDA ?= yes
CUDA_HOME ?=

# Products of floating matrices on the CPU (blas), FITS (fits), FBH5 and UVH5 (hdf5), jobs across
# hosts (mpi) and live sound (sound) are built if their libraries are found, unless they are named here.
WITHOUT ?=

# Anything else for CMake, such as -DCMAKE_PREFIX_PATH=/opt/fftw
CMAKE_FLAGS ?=

# The Python that runs the tests. It needs NumPy, SciPy and pytest.
PYTHON ?= /usr/bin/python3

# Where PSRDADA is installed, if you want its buffers and it is not in a usual place.
export PSRHOME ?=
