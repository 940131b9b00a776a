"""GUPPI RAW files to 1024-point spectra, summed in 64s: spectrometer.py FILE..."""

import sys

import bifrost as bf

with bf.Pipeline() as pipeline:
    bc = bf.BlockChainer()
    bc.blocks.read_guppi_raw(sys.argv[1:])
    bc.blocks.copy(space="cuda")
    bc.blocks.transpose(["freq", "pol", "time", "fine_time"])
    bc.views.merge_axes("time", "fine_time")
    bc.views.split_axis("time", 1024, label="fine_time")
    bc.blocks.fft("fine_time", axis_labels="fine_freq", apply_fftshift=True)
    bc.blocks.detect("stokes_i")
    bc.blocks.transpose(["time", "pol", "freq", "fine_freq"])
    bc.views.merge_axes("freq", "fine_freq")
    bc.blocks.accumulate(64)
    bc.blocks.copy(space="system")
    bc.blocks.write_sigproc()
    pipeline.run()
