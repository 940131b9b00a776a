# Spectra of total intensity to candidates:
#   bifrost run search.yaml --set input=burst.fil --set max_dm=600
variables:
  input:                # no default, so it must be set
  output: found
  max_dm: 1000
  min_snr: 7
  mask: ""              # channels, such as 0:16,37

blocks:
  - read_file: {filenames: $input, join: true}
  - clean: {mask_channels: $mask}
  - search: {path: $output, max_dm: $max_dm, min_snr: $min_snr}
