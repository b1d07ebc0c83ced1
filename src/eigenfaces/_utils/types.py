"""Type aliases shared by the package."""

import os
from typing import IO, Any

import numpy as np
from PIL import Image

type Array = np.ndarray[Any, np.dtype[Any]]
type Path = str | os.PathLike[str]
type Picture = Path | bytes | bytearray | memoryview | IO[bytes] | Image.Image | Array
type Size = tuple[int, int]  # width, height
