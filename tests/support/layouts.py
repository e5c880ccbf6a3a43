"""One seeded data set, written as each tool would write it."""

import json
import random
from collections import defaultdict
from xml.sax.saxutils import escape, quoteattr

import pandas as pd
from PIL import Image

NAMES = ["person", "no", "traffic light", "café"]  # in the model's order, which is not sorted
SIZES = [(512, 256), (256, 512), (512, 512)]  # powers of two, so that fractions are exact


def data_set(seed=0, images=24):
    """COCO's form. Classes count from 0, and every fourth image has no objects."""
    rng, objects, detections = random.Random(seed), [], []
    listed = [
        {"id": f"{n:04}", "file_name": f"{n:04}.jpg", "width": w, "height": h}
        for n, (w, h) in enumerate(rng.choices(SIZES, k=images))
    ]

    def box(image):
        w, h = rng.randint(12, 140), rng.randint(12, 140)
        return [
            rng.randint(0, image["width"] - w - 9),
            rng.randint(0, image["height"] - h - 9),
            w,
            h,
        ]

    for at, image in enumerate(listed):
        for _ in range(rng.randint(2, 5) if at % 4 else 0):
            record = {"image_id": image["id"], "category_id": rng.randrange(4), "bbox": box(image)}
            objects.append(record | {"id": len(objects) + 1, "iscrowd": 0})
            objects[-1]["area"] = record["bbox"][2] * record["bbox"][3]
            if rng.random() < 0.85:
                moved = [value + rng.randint(0, 3) for value in record["bbox"]]
                detections.append(record | {"bbox": moved, "score": rng.uniform(0.3, 1)})
        stray = {"image_id": image["id"], "category_id": rng.randrange(4), "bbox": box(image)}
        detections.append(stray | {"score": rng.uniform(0.01, 0.7)})
    categories = [{"id": at, "name": name} for at, name in enumerate(NAMES)]
    return {"images": listed, "categories": categories, "annotations": objects}, detections


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def corners(record):
    x, y, w, h = record["bbox"]
    return x, y, x + w, y + h


def quad(record):
    x1, y1, x2, y2 = corners(record)
    return x1, y1, x2, y1, x2, y2, x1, y2


def line(*fields):
    return " ".join(map(str, fields)) + "\n"


def by_image(gt, records):
    """Each image that has any, with its records."""
    own = defaultdict(list)
    for record in records:
        own[record["image_id"]].append(record)
    return [(image, own[image["id"]]) for image in gt["images"] if image["id"] in own]


def pictures(gt, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for image in gt["images"]:
        Image.new("L", (image["width"], image["height"])).save(folder / image["file_name"])
    return folder


def yolo_files(gt, records, folder, as_polygons=False):
    for image, own in by_image(gt, records):
        text, sides = "", (image["width"], image["height"])
        for record in own:
            x, y, w, h = record["bbox"]
            shape = quad(record) if as_polygons else (x + w / 2, y + h / 2, w, h)
            fractions = [value / sides[at % 2] for at, value in enumerate(shape)]
            text += line(
                record["category_id"], *fractions, *[record["score"]] if "score" in record else ()
            )
        put(folder / f"{image['id']}.txt", text)
    return folder


def yolo(gt, root, with_images=True, split="val"):
    yolo_files(gt, gt["annotations"], root / "labels" / split)
    if with_images:
        pictures(gt, root / "images" / split)
    names = "".join(f"  {at}: {name}\n" for at, name in enumerate(NAMES))
    return put(root / "data.yaml", f"train: images/train\nval: images/val\nnames:\n{names}")


def darknet(gt, root):
    pictures(gt, yolo_files(gt, gt["annotations"], root / "obj"))
    put(root / "obj.names", "\n".join(NAMES))
    put(root / "valid.txt", "".join(f"/old/data/obj/{i['file_name']}\n" for i in gt["images"]))
    return put(root / "obj.data", "classes = 4\nvalid = data/valid.txt\nnames = data/obj.names\n")


def voc(gt, root):
    own = {image["id"]: records for image, records in by_image(gt, gt["annotations"])}
    for image in gt["images"]:
        text = f"<annotation>\n<filename>{image['file_name']}</filename>\n"
        text += f"<size><width>{image['width']}</width><height>{image['height']}</height></size>\n"
        for record in own.get(image["id"], ()):
            box = "<xmax>{2}</xmax><xmin>{0}</xmin><ymax>{3}</ymax><ymin>{1}</ymin>"
            part = f"<part><name>head</name><bndbox>{box.format(1, 1, 2, 2)}</bndbox></part>"
            text += f"<object>{part}<name>{escape(NAMES[record['category_id']])}</name>"
            text += f"<difficult>{record.get('difficult', '')}</difficult>"
            text += f"<bndbox>{box.format(*corners(record))}</bndbox></object>\n"
        put(root / "Annotations" / f"{image['id']}.xml", text + "</annotation>")
    put(root / "ImageSets/Main/val.txt", "".join(line(image["id"]) for image in gt["images"]))
    return root


def class_files(detections, folder, prefix, shape=corners):
    for label, name in enumerate(NAMES):
        own = [record for record in detections if record["category_id"] == label]
        text = "".join(line(one["image_id"], one["score"], *shape(one)) for one in own)
        put(folder / f"{prefix}{name}.txt", text)
    return folder


def cvat(gt, root):
    own = {image["id"]: records for image, records in by_image(gt, gt["annotations"])}
    labels = "".join(f"<label><name>{name}</name></label>" for name in NAMES)
    text = f"<annotations>\n<meta><job><labels>{labels}</labels></job></meta>\n"
    for at, image in enumerate(reversed(gt["images"])):
        text += '<image id="{}" name="{file_name}" width="{width}" height="{height}">\n'.format(
            at, **image
        )
        for record in own.get(image["id"], ()):
            label = quoteattr(NAMES[record["category_id"]])
            text += '<box label={} xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>\n'.format(
                label, *corners(record)
            )
        text += "</image>\n"
    return put(root / "annotations.xml", text + "</annotations>")


def labelme(gt, root):
    for image, own in by_image(gt, gt["annotations"]):
        shapes = [
            {"label": NAMES[one["category_id"]], "shape_type": "rectangle", "group_id": None}
            | {"points": [corners(one)[2:], corners(one)[:2]]}
            for one in own
        ]
        sizes = {"imageWidth": image["width"], "imageHeight": image["height"]}
        document = {"shapes": shapes, "imagePath": f"..\\{image['file_name']}"} | sizes
        put(root / f"{image['id']}.json", json.dumps(document))
    return root


def frame(gt, records):
    images, rows = {image["id"]: image for image in gt["images"]}, []
    for record in records:
        image, (x1, y1, x2, y2) = images[record["image_id"]], corners(record)
        row = {"filename": image["file_name"], "width": image["width"], "height": image["height"]}
        row |= {
            "class": NAMES[record["category_id"]],
            "xmin": x1,
            "xmax": x2,
            "ymin": y1,
            "ymax": y2,
        }
        rows.append(row | ({"score": record["score"]} if "score" in record else {}))
    return pd.DataFrame(rows)


def nested(gt):
    """A row for each image, as Hugging Face keeps them."""
    own = {image["id"]: records for image, records in by_image(gt, gt["annotations"])}
    keys = {"bbox": "bbox", "category": "category_id"}
    return [
        {key: image[key] for key in ("file_name", "width", "height")}
        | {"objects": {k: [one[v] for one in own.get(image["id"], ())] for k, v in keys.items()}}
        for image in gt["images"]
    ]


def ultralytics_json(detections, first, with_file_names):
    return [
        record
        | {"image_id": int(record["image_id"]), "category_id": record["category_id"] + first}
        | ({"file_name": f"{record['image_id']}.jpg"} if with_file_names else {})
        for record in detections
    ]
