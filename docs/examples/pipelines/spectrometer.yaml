# GUPPI RAW to power spectra:
#   bifrost run spectrometer.yaml --set 'input=scan.*.raw' --set output=scan.fil --set nfft=4096
variables:
  input:                # no default, so it must be set
  output: spectra.fil
  nfft: 1024
  nint: 64
  products: stokes_i    # or stokes, or coherence
  space: system         # cuda for a GPU

blocks:
  - read_guppi_raw: $input
  - copy: $space
  # Samples in a row, so that a transform may span the file's blocks.
  - transpose: [time, fine_time, freq, pol]
  - merge_axes: {axis1: time, axis2: fine_time}
  - split_axis: {axis: time, n: $nfft, label: fine_time}
  - fft: {axes: fine_time, axis_labels: fine_freq, apply_fftshift: true}
  - detect: $products
  - accumulate: $nint
  - transpose: [time, pol, freq, fine_freq]
  - copy: system
  - merge_axes: {axis1: freq, axis2: fine_freq}
  - write_sigproc: {filename: $output}
