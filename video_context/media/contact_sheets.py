"""Contact sheets."""

import math

import cv2
import numpy as np

from video_context.core import limits
from video_context.media.picture import Image, image_size, shrunk

LARGEST_TILE = 640  # pixels, as are the next four
_NARROWEST_TILE = 160  # to which a tiny picture is enlarged, so that its label fits
_LABEL_HEIGHT = 26
_LABEL_BASELINE = 7  # above its picture
_GAP = 6
_SHEET_ASPECT = 1.5  # the width for each unit of height that the sheet comes close to
_FONT_SCALE = 0.62
_BACKGROUND_GRAY = 32
_WHITE = (255, 255, 255)


def fitted(image: Image, side: int) -> Image:
    """Return the image, shrunk if need be so that neither side is longer than `side`."""
    return shrunk(image, min(1, side / max(image_size(image))))


def contact_sheet(tiles: list[tuple[str, Image]], group: int = 1) -> Image:
    """Lay out labelled pictures in a grid, in which each row holds whole groups of `group` tiles.

    The labels must be ASCII. They stand above the pictures, and hide nothing.
    """
    _, first_image = tiles[0]
    width, height = image_size(first_image)
    columns = min(len(tiles), group * math.ceil(math.sqrt(len(tiles) * _SHEET_ASPECT * height / width) / group))
    rows = math.ceil(len(tiles) / columns)
    room = limits.IMAGE_SIDE_PIXELS - _GAP
    scale = min(
        max(1, _NARROWEST_TILE / width), (room / columns - _GAP) / width, (room / rows - _GAP - _LABEL_HEIGHT) / height
    )
    width = max(1, int(width * scale))
    height = max(1, int(height * scale))
    column_width = width + _GAP
    row_height = height + _LABEL_HEIGHT + _GAP
    sheet = np.full((rows * row_height + _GAP, columns * column_width + _GAP, 3), _BACKGROUND_GRAY, np.uint8)
    for index, (label, image) in enumerate(tiles):
        row, column = divmod(index, columns)
        x = _GAP + column * column_width
        y = _GAP + _LABEL_HEIGHT + row * row_height
        sheet[y : y + height, x : x + width] = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        cv2.putText(
            sheet, label, (x, y - _LABEL_BASELINE), cv2.FONT_HERSHEY_SIMPLEX, _FONT_SCALE, _WHITE, 1, cv2.LINE_AA
        )
    return sheet
