blocks:
  - read_dada: {filenames: capture.dada, follow: 600, gulp_nframe: 8}
  - dump: {name: dump, path: dumps}
