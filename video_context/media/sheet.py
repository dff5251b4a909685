"""Contact sheets."""

import math

import cv2
import numpy as np

from video_context.core import limits
from video_context.media.picture import Image

LARGEST_TILE = 640
_LABEL, _GAP = 26, 6  # pixels


def fitted(image: Image, side: int) -> Image:
    scale = min(1, side / max(image.shape[:2]))
    return cv2.resize(
        image, [max(1, round(length * scale)) for length in image.shape[1::-1]], interpolation=cv2.INTER_AREA
    )


def contact_sheet(tiles: list[tuple[str, Image]], group: int = 1) -> Image:
    """Labels, which are ASCII, stand above the pictures and hide nothing. A row holds whole groups of tiles."""
    height, width = tiles[0][1].shape[:2]
    columns = min(len(tiles), group * math.ceil(math.sqrt(len(tiles) * 1.5 * height / width) / group))
    rows, room = math.ceil(len(tiles) / columns), limits.IMAGE_SIDE_PIXELS - _GAP
    scale = min(max(1, 160 / width), (room / columns - _GAP) / width, (room / rows - _GAP - _LABEL) / height)
    width, height = max(1, int(width * scale)), max(1, int(height * scale))
    sheet = np.full((rows * (height + _LABEL + _GAP) + _GAP, columns * (width + _GAP) + _GAP, 3), 32, np.uint8)
    for index, (label, image) in enumerate(tiles):
        x, y = _GAP + index % columns * (width + _GAP), _GAP + _LABEL + index // columns * (height + _LABEL + _GAP)
        sheet[y : y + height, x : x + width] = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        cv2.putText(sheet, label, (x, y - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.62, (255, 255, 255), 1, cv2.LINE_AA)
    return sheet
