# The compiler and the libraries, for hosts without Debian's packages. See docs/installing.md.
name: bifrost
channels: [conda-forge]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - make
  - ninja
  - pkg-config
  - cairo
  - cli11
  - dlpack
  - fftw
  - fmt
  - libboost-headers
  - liberfa
  - libhwloc
  - libhwy
  - libpcap
  - libsndfile
  - ncurses
  - nlohmann_json
  - yaml-cpp
  # The pkg-config files of Cairo and hwloc name these.
  - expat
  - freetype
  - libxml2-devel
  - xorg-xorgproto
  - zlib
  # These are optional.
  - cfitsio
  - hdf5
  - lz4-c
  - zstd
  - openblas
  - openmpi
  - portaudio
