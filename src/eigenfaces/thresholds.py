"""temp"""
from typing import NamedTuple
import numpy as np
class Impostors(NamedTuple):
    location: float
    spread: float
    @classmethod
    def from_archive(cls, a): return None
def impostors_among(c):
    global LAST; LAST = c
    return None
