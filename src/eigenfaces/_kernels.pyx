"""All kernels, as one module that is compiled once for each instruction set.

Python checks and coerces; the entry points here refuse only what could make them read or
write out of bounds.
"""

include "_vector.pyx"
include "_resample.pyx"
include "_fft.pyx"
include "_moments.pyx"
include "_scan.pyx"
include "_select.pyx"
include "_layers.pyx"
include "_cascade.pyx"
include "_cluster.pyx"
include "_gradients.pyx"
include "_compare.pyx"
