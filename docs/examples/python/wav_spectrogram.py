"""Turns audio_file.wav into a filterbank of 8-bit spectra, on a GPU if there is one."""

import bifrost as bf

bc = bf.BlockChainer()
bc.blocks.read_wav(["audio_file.wav"], gulp_nframe=4096)
bc.blocks.copy(space="cuda")
bc.views.split_axis("time", 256, label="fine_time")
bc.blocks.fft(axes="fine_time", axis_labels="freq")
bc.blocks.detect(mode="scalar")
bc.blocks.transpose(["time", "pol", "freq"])
bc.blocks.copy(space="cuda_host")
bc.blocks.quantize("i8")
bc.blocks.write_sigproc()

pipeline = bf.get_default_pipeline()
pipeline.shutdown_on_signals()
pipeline.run()
