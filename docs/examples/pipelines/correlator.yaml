# A correlator on any number of ranks. Each starts with some antennas and all channels, and
# correlates some channels of all antennas. Rank 0 writes the visibilities. Run it in this folder:
#   mpirun -n 4 --bind-to none bifrost run correlator.yaml
variables:
  antennas: antennas.csv
  nstation: 64
  site: [34.0688, -107.6283, 2133]
  seconds: 2
  folder: .

blocks:
  # For a real array, each rank has a capture of its own antennas in place of these three.
  - simulate:
      antennas: $antennas
      site: $site
      start_utc: 2025-06-01T09:30:00
      duration_s: $seconds
      nchan: 8
      centre_mhz: 60.0875
      bandwidth_mhz: 0.2
      sources: [[299.868, 40.734, 0.10], [350.858, 58.811, 0.08]]
  - slice:
      axis: station
      begin: $(rank * nstation // nrank)
      end: $((rank + 1) * nstation // nrank)
  - quantize: ci8

  - corner_turn: {split: freq, join: station}
  - correlate: 12500
  - send: visibilities

  - with:
      ranks: 0
      blocks:
        - gather: {link: visibilities, axis: freq}
        - write_uvh5: {antennas: $antennas, site: $site, path: $folder, filename: visibilities.uvh5}
