# A simulated array of 64 antennas sends its packets over loopback, in real time, and they become a
# picture of the whole sky each second. Run it in this folder, and open the address that it prints.
#   bifrost run all_sky.yaml --set seconds=600
variables:
  antennas: antennas.csv
  site: [34.0688, -107.6283, 2133]
  folder: all_sky
  seconds: 20
  address: 127.0.0.1:14016

server: 0
threads: 1   # so that even on two cores, one is free for the packets

blocks:
  - with:
      name: sky
      blocks:
        - simulate:
            antennas: $antennas
            site: $site
            start_utc: 2025-06-01T09:30:00
            duration_s: $seconds
            nchan: 8
            centre_mhz: 60.0875
            bandwidth_mhz: 0.2
            noise_rms: 2.2
            sources:
              - [299.868, 40.734, 0.10]    # Cygnus A
              - [350.858, 58.811, 0.08]    # Cassiopeia A
              - [252.784, 4.993, 0.03]     # Hercules A
              - [266.417, -29.008, 0.05]   # Sagittarius A
        - quantize: ci4
        - transmit: {format: chips, to: $address, speed: 1, buffer_nbyte: 16M}

  # For a real array, the file starts here. Each board of 16 antennas is a source of packets.
  - capture: {name: capture, format: chips, listen: $address, nsrc: 4, idle_timeout_s: 1.5}
  - correlate: 25000
  - write_uvh5: {antennas: $antennas, site: $site, path: $folder, filename: visibilities.uvh5}

  - image: {antennas: $antennas, site: $site, npix: 256}
  - scope: {name: sky_image}
  - write_image: {path: $folder, filename: sky.fits}
  - write_image: {path: $folder, filename: latest.png, numbered: false}
