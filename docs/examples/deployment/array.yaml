# A correlator for 256 antennas, whose 16 boards send their packets to as many hosts as there are
# ranks. docs/sizing.md works out what it needs.
variables:
  antennas: /etc/bifrost/antennas.csv
  site: [34.0688, -107.6283, 2133]
  folder: /data/visibilities
  listen: 0.0.0.0:4015
  integration_s: 10
  boards: $(16 / nrank)

threads: 20

blocks:
  - capture: {format: chips, listen: $listen, nsrc: $boards, src0: $(rank * boards)}
  # The buffer holds a second of packets, for hiccups of the network and the start of the others.
  - corner_turn: {split: freq, join: station, timeout_s: 0.5, gulp_nframe: 256, buffer_nframe: 25000}
  - correlate: $(integration_s * 25000)
  - send: visibilities

  - with:
      ranks: 0
      blocks:
        - gather: {link: visibilities, axis: freq}
        - write_uvh5: {antennas: $antennas, site: $site, path: $folder, keep_partial: true}
