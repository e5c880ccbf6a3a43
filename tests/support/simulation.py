"""Fresh test sets from one population, to see whether a statistic holds on new images."""

from typing import NamedTuple

import numpy as np

from support.oracles import quietly


class Model(NamedTuple):
    recall: float
    noise: float  # of a box's corner and size, as a share of its side
    false_positives: float  # for each object


NOISY = Model(recall=0.75, noise=0.07, false_positives=1.5)
CAUTIOUS = Model(recall=0.6, noise=0.07, false_positives=0)


class Population(NamedTuple):
    """Classes follow Zipf's law and differ in difficulty. So do images."""

    classes: int
    images: int
    objects: float = 6  # on an image
    herding: float = 0  # the share of an image's objects that have its main class
    score_spread: float = 0  # how far the classes' scores lie apart

    def evaluate(self, seed, *models):
        """The results of the models on one new test set."""
        rng = np.random.default_rng(seed)
        images = np.repeat(np.arange(self.images), rng.poisson(self.objects, self.images))
        labels = self._labels(rng, len(images))
        herded = rng.random(len(images)) < self.herding
        labels[herded] = self._labels(rng, self.images)[images[herded]]
        boxes = _boxes(rng, len(images))
        records = zip(images.tolist(), labels.tolist(), boxes.tolist(), strict=True)
        gt = {
            "images": [{"id": id_} for id_ in range(self.images)],
            "categories": [{"id": id_} for id_ in range(self.classes)],
            "annotations": [{"image_id": i, "category_id": k, "bbox": b} for i, k, b in records],
        }
        class_ease, class_scores = np.random.default_rng(0).normal(size=(2, self.classes))
        ease = 0.7 * class_ease[labels] + 0.5 * rng.normal(size=self.images)[images]
        luck = rng.logistic(size=len(images)) - ease
        results = []
        for model in models:
            seen = luck + rng.normal(0, 0.7, len(luck)) < np.log(model.recall / (1 - model.recall))
            moved = boxes + np.tile(boxes[:, 2:], 2) * rng.normal(0, model.noise, boxes.shape)
            count = round(model.false_positives * len(images))
            own = np.append(labels[seen], self._labels(rng, count))
            logits = np.append(rng.normal(1, 1, seen.sum()), rng.normal(-1, 1, count))
            rows = [
                np.append(images[seen], rng.integers(self.images, size=count)),
                np.vstack([moved[seen], _boxes(rng, count)]),
                1 / (1 + np.exp(-logits - self.score_spread * class_scores[own])),
                own,
            ]
            results.append(quietly(gt, np.column_stack(rows), box_format="xywh", label_map=0))
        return results

    def _labels(self, rng, count):
        shares = 1 / np.arange(1, self.classes + 1)
        return rng.choice(self.classes, count, p=shares / shares.sum())


def _boxes(rng, count):
    return np.hstack([rng.uniform(0, 500, (count, 2)), rng.uniform(20, 140, (count, 2))])
