"""Prints the rate, in Gb/s, at which spead2 gets its own heaps over loopback with none lost."""

import socket
import sys
import threading
import time

import numpy as np
import spead2
import spead2.recv
import spead2.send

HEAP_BYTES = 4 << 20
HEADER_BYTES = 40
SOCKET_BYTES = 256 << 20
SO_RCVBUFFORCE = 33


def deliver(payload_bytes: int, nheap: int, gigabits: float) -> tuple[float, bool]:
    place = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        place.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BYTES)
    except PermissionError:
        place.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SOCKET_BYTES)
    place.bind(("127.0.0.1", 0))
    pool = spead2.MemoryPool(16384, HEAP_BYTES + 4096, 12, 8)
    receiver = spead2.recv.Stream(
        spead2.ThreadPool(), spead2.recv.StreamConfig(memory_allocator=pool)
    )
    receiver.add_udp_reader(place)

    config = spead2.send.StreamConfig(
        max_packet_size=payload_bytes + HEADER_BYTES, rate=gigabits * 1e9 / 8, max_heaps=nheap
    )
    sender = spead2.send.UdpStream(spead2.ThreadPool(), [place.getsockname()], config)
    items = spead2.send.ItemGroup(flavour=spead2.Flavour(4, 64, 48))
    items.add_item(
        0x4300, "samples", "", (HEAP_BYTES,), np.uint8, value=np.ones(HEAP_BYTES, np.uint8)
    )
    heaps = [spead2.send.HeapReference(items.get_heap(descriptors="none"))] * nheap

    def send() -> None:
        sender.send_heaps(heaps, spead2.send.GroupMode.SERIAL)
        time.sleep(0.3)
        receiver.stop()

    thread = threading.Thread(target=send)
    start = time.perf_counter()
    thread.start()
    arrivals = [time.perf_counter() for _ in receiver]
    thread.join()
    seconds = max(arrivals, default=start + 1) - start
    return len(arrivals) * HEAP_BYTES * 8e-9 / seconds, len(arrivals) == nheap


def main() -> None:
    payload_bytes, nheap = int(sys.argv[1]), int(sys.argv[2]) // HEAP_BYTES
    start = time.perf_counter()
    rate, is_whole = deliver(payload_bytes, nheap, 0)
    # A lost packet costs a whole heap, so the search starts from the rate of sending.
    pace = nheap * HEAP_BYTES * 8e-9 / (time.perf_counter() - start - 0.3)
    for attempt in range(10):
        if is_whole:
            break
        pace *= 0.93 if attempt < 4 else 0.7
        rate, is_whole = deliver(payload_bytes, nheap, pace)
    print(rate if is_whole else 0)


main()
