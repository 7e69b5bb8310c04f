"""Digits as people bring them: large, off centre, and in any pen, font and colour."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.interpolate import splev, splprep

# Each stroke passes through these points, in a box 6 wide and 10 high.
STROKES = {
    0: [[(3, 0), (0.5, 2), (0, 6), (2.5, 10), (5.5, 7), (5.8, 2.5), (3, 0)]],
    1: [[(3.6, 0), (3, 5), (2.6, 10)]],
    2: [[(0.5, 2.5), (3, 0), (5.5, 2.5), (3.5, 6.5), (0, 10)], [(0, 10), (3, 9.8), (6.5, 10)]],
    3: [[(0.5, 1), (3, 0), (5.2, 2.2), (2.2, 4.8)], [(2.2, 4.8), (5.8, 7), (3.5, 10), (0, 9)]],
    4: [
        [(1.5, 0), (0.8, 3), (0, 6)],
        [(0, 6), (3, 6), (6.5, 5.8)],
        [(5, 0.5), (4.8, 5), (4.6, 10)],
    ],
    5: [
        [(6, 0), (3, 0.1), (1, 0)],
        [(1, 0), (0.8, 2), (0.5, 4.5)],
        [(0.5, 4.5), (4, 4), (5.8, 7), (3, 10), (0, 9)],
    ],
    6: [[(4.5, 0), (1.2, 3), (0, 7.5), (2.8, 10), (5.6, 7.5), (3.4, 5.2), (0.3, 7)]],
    7: [[(0, 0.3), (3, 0), (6, 0)], [(6, 0), (4, 5), (2.4, 10)]],
    8: [
        [
            (3, 4.8),
            (0.6, 2.2),
            (3, 0),
            (5.4, 2),
            (3, 4.8),
            (0.2, 7.6),
            (3, 10),
            (5.7, 7.6),
            (3, 4.8),
        ]
    ],
    9: [[(5.5, 1.5), (3, 0), (0.3, 2.6), (2.6, 5), (5.5, 2.5)], [(5.6, 1), (5.2, 5), (4.4, 10)]],
}


def drawn_digit(digit, pen, rng, size=(640, 480), paper="white", ink="black", mode="RGB"):
    """Draw a digit at a random size, place and slant, with a line `pen` pixels wide."""
    image, unit = Image.new(mode, size, paper), rng.uniform(0.035, 0.06) * min(size)
    corner = rng.uniform(0.05, 0.95, 2) * (size - np.array([9, 12]) * unit) + unit
    slant, draw = rng.uniform(-0.1, 0.1), ImageDraw.Draw(image)
    for stroke in STROKES[digit]:
        curve = splprep(np.transpose(stroke), s=0, k=min(len(stroke) - 1, 3))[0]
        x, y = splev(np.linspace(0, 1, 80), curve)
        points = np.c_[x + slant * (5 - y), y] * unit + corner
        draw.line(list(map(tuple, points)), ink, pen, joint="curve")
    return image


def printed_digit(digit, font, rng, stroke=0):
    """Print a digit at a random size and place. `font` is a file, or None for Pillow's own."""
    height, image = int(rng.integers(120, 300)), Image.new("RGB", (700, 500), "white")
    face = ImageFont.truetype(font, height) if font else ImageFont.load_default(height)
    place = rng.integers(10, 450), rng.integers(0, 480 - 1.1 * height)
    ImageDraw.Draw(image).text(place, str(digit), "black", face, stroke_width=stroke)
    return image


def photographed(image, rng):
    """Return the image as if photographed in uneven, dim light, with grain and a few specks."""
    height, width = np.shape(image)[:2]
    light = np.linspace(0.45, 0.85, width) * np.linspace(1, 0.85, height)[:, None]
    values = (0.35 + 0.65 * np.asarray(image) / 255) * light[..., None] * (1, 0.95, 0.8)
    for y, x in rng.integers(0, (height - 3, width - 3), (4, 2)):
        values[y : y + 3, x : x + 3] /= 2
    values += rng.normal(0, 0.015, values.shape)
    return Image.fromarray(np.uint8(255 * values.clip(0, 1)))
