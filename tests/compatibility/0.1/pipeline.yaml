name: kept
threads: 2
memory_limit: 1GiB
server: false
variables:
  input:
  nfft: 4
  gain: {gain: 1.5}
blocks:
  - read_file: $input
  - split_axis: {axis: time, n: $nfft, label: fine_time}
  - with:
      name: spectra
      fuse: no
      buffer_nbyte: 1M
      blocks:
        - fft: {axes: fine_time, axis_labels: fine_freq, apply_fftshift: true}
        - detect: scalar
  - accumulate: $(8 // nfft)
  - transpose: {axes: [time, freq, fine_freq], name: powers}
  - branch:
      - write_npy: {filename: powers-$(nfft).npy}
  - map: {code: out = gain * in, constants: $gain, name: scaled}
  - map: {code: out = a + b, inputs: [a, b], from: [powers, scaled]}
  - merge_axes: {axis1: freq, axis2: fine_freq}
  - write_sigproc: {filename: doubled.fil, ranks: 0}
