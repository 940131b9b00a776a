# A simulated telescope sends voltages over loopback, in real time, and a live search finds its
# burst and dumps the voltages. Open the address that it prints, or run like_top beside it.
#   bifrost run demo.yaml --set seconds=600
variables:
  folder: demo
  seconds: 20
  burst_s: 12.2
  dm: 560
  address: 127.0.0.1:14015
  speed: 1

server: 0    # on loopback, at any free port
threads: 1   # so that even on two cores, one is free for the packets

blocks:
  - with:
      name: sky
      blocks:
        - simulate:
            centre_mhz: 600
            bandwidth_mhz: 16
            duration_s: $seconds
            tones: [[603.3, 0.2]]
            pulses: [[$burst_s, $dm, 0.003, 0.4]]
        - quantize: ci8
        - transpose: [time, fine_time, freq, pol]
        - merge_axes: {axis1: time, axis2: fine_time}
        - transmit: {format: spead, to: $address, speed: $speed, buffer_nbyte: 32M}

  - capture: {name: capture, format: spead, listen: $address, idle_timeout_s: 1.5}
  # It must keep the voltages for as long as the search takes to make up its mind.
  - dump: {name: voltages, path: $folder, seconds: 6, spare: 0.25}

  # 16 fine channels in each coarse one, and 32 spectra in each sum.
  - split_axis: {axis: time, n: 16, label: fine_time}
  - fft: {axes: fine_time, axis_labels: fine_freq, apply_fftshift: true, buffer_nbyte: 64M}
  - detect: stokes_i
  - accumulate: 32
  - transpose: [time, pol, freq, fine_freq]
  - merge_axes: {axis1: freq, axis2: fine_freq}
  - scope: {name: spectra}

  - clean: {name: clean}
  - scope: {name: cleaned}
  - search: {name: search, max_dm: 1000, min_snr: 8, path: $folder, dump: voltages}
