name: boards
header_bytes: 16
trailer_bytes: 2
byte_order: big
constants:
  - {offset: 0, width: 2, value: 0xF00D}
sequence: {offset: 2, width: 2, byte_order: little}
source: {offset: 4, width: 1, lowest_bit: 4, bits: 3, first: 1, axis: freq}
time: {offset: 8, width: 8, ticks_per_second: 1e9, marks: packet}
sample_rate: 8000
payload:
  dtype: ci16
  byte_order: big
  axes:
    - {label: time, length: 8}
    - {label: freq, length: 4, first: 1400, step: -0.008}
