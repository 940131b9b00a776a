"""Threads of one's own around byte rings, as observatories write them: deployment.py PORT OUTPUT

It captures chips packets from two boards until they pause, and records each channel's power.
"""

import ctypes
import json
import sys
import threading
from typing import Any

import numpy as np

from bifrost import affinity, device
from bifrost import map as bf_map
from bifrost.address import Address
from bifrost.ndarray import copy_array, ndarray
from bifrost.packet_capture import PacketCaptureCallback, UDPCapture
from bifrost.proclog import ProcLog
from bifrost.ring import Ring
from bifrost.udp_socket import UDPSocket
from bifrost.unpack import unpack

NBOARD = 2
NTIME_GULP = 10
ENDED = 1
POWER = """
float sum = 0;
for (int t = 0; t < v.shape(0); ++t)
  for (int i = 0; i < v.shape(2); ++i) sum += Complex<float>(v(t, c, i)).mag2();
power(c) = sum;
"""


class CaptureOp:
    def __init__(self, sock: UDPSocket, oring: Ring) -> None:
        self.sock, self.oring = sock, oring

    def on_sequence(
        self,
        seq0: int,
        chan0: int,
        nchan: int,
        nsrc: int,
        time_tag_ptr: Any,
        hdr_ptr: Any,
        hdr_size_ptr: Any,
    ) -> int:
        header = json.dumps({"seq0": seq0, "chan0": chan0, "nchan": nchan, "ninput": 32 * nsrc})
        self.header_buffer = ctypes.create_string_buffer(header.encode())
        time_tag_ptr[0] = seq0 * 7840
        hdr_ptr[0] = ctypes.cast(self.header_buffer, ctypes.c_void_p)
        hdr_size_ptr[0] = len(header)
        return 0

    def main(self) -> None:
        callback = PacketCaptureCallback()
        callback.set_chips(self.on_sequence)
        with UDPCapture(
            "chips", self.sock, self.oring, NBOARD, 0, 9000, NTIME_GULP, NTIME_GULP, callback
        ) as capture:
            while capture.recv() != ENDED:
                pass


class PowerOp:
    def __init__(self, iring: Ring, oring: Ring) -> None:
        # From here on, the capture waits for this reader.
        self.sequences = iring.read(guarantee=True)
        self.iring, self.oring = iring, oring
        self.log = ProcLog("PowerOp/in")
        self.log.update({"nring": 1, "ring0": iring.name})

    def main(self) -> None:
        affinity.set_core(-1)
        device.set_device(0)
        with self.oring.begin_writing() as oring:
            for iseq in self.sequences:
                header = json.loads(iseq.header.tostring())
                nchan = header["nchan"]
                shape = (NTIME_GULP, nchan, header["ninput"])
                packed = ndarray(shape=shape, dtype="ci4", space="cuda", native=False)
                voltages = ndarray(shape=shape, dtype="ci8", space="cuda")
                self.iring.resize(packed.nbytes)
                self.oring.resize(4 * nchan)
                with oring.begin_sequence(
                    time_tag=iseq.time_tag, header=json.dumps(header)
                ) as oseq:
                    for ispan in iseq.read(packed.nbytes):
                        if ispan.size < packed.nbytes:
                            continue
                        with oseq.reserve(4 * nchan) as ospan:
                            copy_array(packed, ispan.data_view("ci4").reshape(shape))
                            unpack(packed, voltages)
                            power = ospan.data_view(np.float32, nchan)
                            bf_map(POWER, {"power": power, "v": voltages}, ("c",), power.shape)
                            device.stream_synchronize()


def main() -> None:
    sock = UDPSocket()
    sock.bind(Address("127.0.0.1", int(sys.argv[1])))
    sock.timeout = 0.5
    captured, powers = Ring(name="capture"), Ring(name="power", space="cuda")
    sequences = powers.read()
    ops = [CaptureOp(sock, captured).main, PowerOp(captured, powers).main]
    threads = [threading.Thread(target=op) for op in ops]
    for thread in threads:
        thread.start()
    print(f"listening on 127.0.0.1:{sock.port}", file=sys.stderr, flush=True)

    with open(sys.argv[2], "wb") as output:
        for iseq in sequences:
            print(iseq.time_tag, iseq.header.tobytes().decode())
            for ispan in iseq.read(4 * json.loads(iseq.header.tobytes())["nchan"]):
                output.write(ispan.data.copy("system").tobytes())
    for thread in threads:
        thread.join()


main()
