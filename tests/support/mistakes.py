"""What goes wrong between a model and its results file, as functions of a box and its image."""

import numpy as np


def resized(scale):
    """`scale(width, height)` gives the factors of x and y, and optionally what is added."""

    def move(box, width, height):
        x, y, *shift = scale(width, height)
        return np.add(np.multiply(box, [x, y, x, y]), [*(shift or [0, 0]), 0, 0])

    return move


def letterbox(across, down, fit=min):
    def scale(width, height):
        factor = fit(across / width, down / height)
        return factor, factor, (across - factor * width) / 2, (down - factor * height) / 2

    return resized(scale)


def as_corners(move, order=(0, 1, 2, 3)):
    def corners(box, width, height):
        x, y, w, h = move(box, width, height)
        return np.take([x, y, x + w, y + h], order)

    return corners


def stretch(across, down):
    return resized(lambda width, height: (across / width, down / height))


# Each with the words that name it.
FRAMES = {
    "stretch": (stretch(416, 416), "scaled by 416 / width"),
    "oblong stretch": (stretch(1280, 800), "y by 800 / height"),
    "1000 grid": (stretch(1000, 1000), "scaled by 1000 / width"),
    "percent": (stretch(100, 100), "scaled by 100 / width"),
    "letterbox": (letterbox(640, 640), "letterbox of 640 x 640"),
    "oblong letterbox": (letterbox(512, 320), "letterbox of 512 x 320"),
    "padded square": (resized(lambda *sides: [1024 / max(sides)] * 2), "1024 / longest side"),
    "shortest side": (resized(lambda *sides: [800 / min(sides)] * 2), "800 / shortest side"),
    "centre crop": (letterbox(512, 512, max), "cover 512 x 512"),
    "centred padding": (
        resized(lambda w, h: (1, 1, (max(w, h) - w) / 2, (max(w, h) - h) / 2)),
        "padded to a square",
    ),
    "both x first": (as_corners(lambda box, *_: box, (0, 2, 1, 3)), "x1, x2, y1, y2"),
    "half": (resized(lambda *_: (0.5, 0.5)), "scaled by 0.5"),
    "crop": (resized(lambda *_: (1, 1, -120, -90)), "shifted by -1"),
    "swapped sizes": (resized(lambda w, h: (h / w, w / h)), "width and height were swapped"),
    "mirror": (lambda b, w, h: [w - b[0] - b[2], b[1], b[2], b[3]], "left to right"),
    "upside down": (lambda b, w, h: [b[0], h - b[1] - b[3], b[2], b[3]], "upside down"),
    "clockwise": (lambda b, w, h: [h - b[1] - b[3], b[0], b[3], b[2]], "turn clockwise"),
    "anticlockwise": (lambda b, w, h: [b[1], w - b[0] - b[2], b[3], b[2]], "turn anticlockwise"),
    "corners in a letterbox": (as_corners(letterbox(640, 640)), "box_format='xyxy'"),
    "y first on a grid": (as_corners(stretch(1000, 1000), (1, 0, 3, 2)), "box_format='yxyx'"),
}


def moved(gt, records, move):
    sizes = {image["id"]: (image["width"], image["height"]) for image in gt["images"]}
    boxes = (move(record["bbox"], *sizes[record["image_id"]]) for record in records)
    return [r | {"bbox": list(map(float, box))} for r, box in zip(records, boxes, strict=True)]
