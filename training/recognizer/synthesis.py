"""Makes new faces, in the teacher's frame, by warping real ones and combining their parts.

There are too few real people to pin down the teacher's function. Made-up ones serve as well,
since the teacher labels whatever it is shown.
"""

import torch
from torch import Tensor
from torch.nn import functional

from eigenfaces.detection.landmarks import MIRRORED_ORDER, Squares

from ..faces import SIDE, TEMPLATE, Faces, lattice, sample
from ..pictures import blurred, chance, deviation, mean, resized, smooth_noise, uniform

_CENTRE = SIDE * (0.5 + 0.5j)
_COMBINED = 0.65  # the share of faces that are made of two
_CANDIDATES = 128  # a partner is the most alike in pose and light among this many
_KNOTS = 14  # warps are computed on a lattice this coarse
_FACE = (slice(None), slice(36, 104), slice(28, 84))


def synthesize(faces: Faces, count: int) -> Tensor:
    """(count, SIDE, SIDE) bytes."""
    chosen = torch.randint(len(faces.pictures), (count,))
    mirrored = chance(count, 0.5)
    landmarks = _aligned_landmarks(faces, chosen, mirrored)
    warp = _random_warp(count)
    pictures, inside = _view(faces, chosen, mirrored, warp)

    some = torch.arange(round(_COMBINED * count))
    pool = torch.arange(count - _CANDIDATES, count)
    looks = _pose_and_light(pictures, landmarks)
    partners = pool[torch.cdist(looks[some], looks[pool]).argmin(dim=1)]
    warp = warp[some] + _displacement(landmarks[some], landmarks[partners])
    others, others_inside = _view(faces, chosen[partners], mirrored[partners], warp)
    pictures[some] = _combined(pictures[some], others, others_inside)

    # Beyond a crop's edge, a flat grey disturbs the teacher least.
    pictures = torch.lerp(mean(pictures[_FACE]), pictures, inside)
    return pictures.round().clamp(0, 255).to(torch.uint8)


def _aligned_landmarks(faces: Faces, chosen: Tensor, mirrored: Tensor) -> Tensor:
    factor, shift = Squares.fitting(TEMPLATE, faces.landmarks[chosen])
    aligned = (faces.landmarks[chosen] - shift) / factor
    return torch.where(mirrored[:, 0], SIDE - aligned[:, MIRRORED_ORDER].conj(), aligned)


def _view(faces: Faces, chosen: Tensor, mirrored: Tensor, warp: Tensor) -> tuple[Tensor, Tensor]:
    """Aligned and warped faces, and how far each pixel is from 0 (outside the crop) to 1."""
    places = _CENTRE + SIDE * lattice(SIDE)
    places = places + torch.complex(resized(warp.real, SIDE), resized(warp.imag, SIDE))
    places = torch.where(mirrored, SIDE - places.conj(), places)
    factor, shift = Squares.fitting(TEMPLATE, faces.landmarks[chosen])
    places = factor[..., None] * places + shift[..., None]
    beyond = faces.sizes[chosen, None, None] - places
    margin = torch.minimum(
        torch.minimum(places.real, places.imag), torch.minimum(beyond.real, beyond.imag)
    )
    return sample(faces.pictures[chosen], places), (margin / 3 + 1).clamp(0, 1)


def _random_warp(count: int) -> Tensor:
    """Changes of a face's shape, in pixels: alike on its two sides, as between real people."""
    across, down = (smooth_noise(count, 6, _KNOTS) for _ in range(2))
    warp = torch.complex(across - across.flip(2), down + down.flip(2))
    return warp * uniform(count, -0.3, 1.3).clamp(min=0)


def _displacement(landmarks: Tensor, others: Tensor) -> Tensor:
    """A smooth field that moves each landmark about to its counterpart."""
    places = _CENTRE + SIDE * lattice(_KNOTS)
    weights = (-((places - landmarks[..., None, None]).abs() / 16).square()).exp()
    moves = (others - landmarks)[..., None, None]
    return (weights * moves).sum(dim=1) / (weights.sum(dim=1) + 0.05)


def _pose_and_light(pictures: Tensor, landmarks: Tensor) -> Tensor:
    small = functional.avg_pool2d(pictures[_FACE], 4)
    small = ((small - mean(small)) / (deviation(small) + 1)).flatten(1)
    return torch.cat([small, torch.view_as_real(landmarks).flatten(1)], dim=1)


def _combined(pictures: Tensor, others: Tensor, others_inside: Tensor) -> Tensor:
    """Regions of one face's detail in another's light; from an even blend to a patchwork."""
    count = len(pictures)
    contrast = (deviation(pictures[_FACE]) + 2) / (deviation(others[_FACE]) + 2)
    difference = others * contrast - pictures
    difference -= blurred(difference, 12)
    regions = smooth_noise(count, 6, SIDE)
    regions = regions + regions.flip(2)
    regions -= mean(regions[_FACE])
    return pictures + difference * (regions * uniform(count, 0, 6)).sigmoid() * others_inside
