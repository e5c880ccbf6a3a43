"""Trains a tiny detector on drawn shapes, on the CPU, and validates it after each epoch.

python examples/train_shapes.py
torchrun --nproc-per-node 2 examples/train_shapes.py
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, DistributedSampler

import detval

SIDE, STRIDE, CLASSES, TOP = 64, 4, 3, 10
CELLS = SIDE // STRIDE


def draw(image_id):
    """A noisy image of up to three squares, discs and rings, and its target."""
    random = torch.Generator().manual_seed(image_id)
    image = 0.1 * torch.randn(1, SIDE, SIDE, generator=random)
    pixels = torch.arange(SIDE) + 0.5
    boxes, labels = [], []
    for quarter in torch.randperm(4, generator=random)[: 1 + image_id % 3].tolist():
        radius = 6 + 5 * torch.rand(1, generator=random)
        corner = torch.tensor(divmod(quarter, 2)) * SIDE / 2
        centre = corner + radius + (SIDE / 2 - 2 * radius) * torch.rand(2, generator=random)
        x, y = (pixels - centre[0]).abs() / radius, (pixels[:, None] - centre[1]).abs() / radius
        distance = torch.hypot(x, y)
        shapes = [torch.maximum(x, y) < 1, distance < 1, (distance < 1) & (distance > 0.6)]
        labels.append(int(torch.randint(CLASSES, (), generator=random)))
        boxes.append(torch.cat([centre - radius, centre + radius]))
        image += shapes[labels[-1]]
    target = {"image_id": image_id, "boxes": torch.stack(boxes), "labels": torch.tensor(labels)}
    return image, target


def create_model():
    """For each cell: whether an object of each class is centred there, and its box."""
    layers = []
    for inputs, outputs, stride, dilation in [
        (1, 16, 2, 1),
        (16, 32, 2, 1),
        (32, 32, 1, 2),
        (32, 32, 1, 1),
    ]:
        layers += [nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation)]
        layers += [nn.GroupNorm(4, outputs), nn.ReLU()]
    head = nn.Conv2d(32, CLASSES + 4, 1)
    head.bias.data = torch.tensor([-4.0] * CLASSES + [2.0] * 4)
    return nn.Sequential(*layers, head)


def decode(output):
    """Logits [B, classes, y, x] and xyxy boxes [B, y, x, 4]."""
    middles = (torch.arange(CELLS) + 0.5) * STRIDE
    centres = torch.stack(torch.meshgrid(middles, middles, indexing="xy"), -1)
    reach = output[:, CLASSES:].permute(0, 2, 3, 1) * STRIDE
    return output[:, :CLASSES], torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)


def loss_of(output, targets):
    logits, boxes = decode(output)
    wanted = torch.cat([target["boxes"] for target in targets])
    labels = torch.cat([target["labels"] for target in targets])
    images = torch.tensor([i for i, target in enumerate(targets) for _ in target["labels"]])
    x, y = ((wanted[:, :2] + wanted[:, 2:]) / (2 * STRIDE)).long().T
    present = torch.zeros_like(logits)
    present[images, labels, y, x] = 1
    finding = functional.binary_cross_entropy_with_logits(logits, present, reduction="sum")
    return finding / len(wanted) + functional.l1_loss(boxes[images, y, x], wanted)


def predict(output):
    logits, boxes = decode(output)
    peaks = logits.sigmoid() * (logits == functional.max_pool2d(logits, 3, 1, 1))
    scores, places = peaks.flatten(1).topk(TOP)
    return [
        {"boxes": own.flatten(0, 1)[at % CELLS**2], "scores": best, "labels": at // CELLS**2}
        for own, best, at in zip(boxes, scores, places, strict=True)
    ]


def create_loader(image_ids, shuffle):
    images = [draw(image_id) for image_id in image_ids]
    ranks, rank = (dist.get_world_size(), dist.get_rank()) if dist.is_initialized() else (1, 0)
    return DataLoader(
        images,
        batch_size=max(1, 16 // ranks),
        sampler=DistributedSampler(images, ranks, rank, shuffle),
        collate_fn=lambda batch: (torch.stack([x for x, _ in batch]), [y for _, y in batch]),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=6)
    epochs = parser.parse_args().epochs
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the model is too small to gain from more
    model = create_model()
    if "RANK" in os.environ:  # set by torchrun
        dist.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)
    # 101 images do not divide among the ranks, so the sampler repeats some. Each counts once.
    training, validation = create_loader(range(512), True), create_loader(range(512, 613), False)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * len(training))
    evaluator = detval.Evaluator(box_format="xyxy")

    for epoch in range(1, epochs + 1):
        training.sampler.set_epoch(epoch)
        for images, targets in training:
            optimizer.zero_grad()
            loss_of(model(images), targets).backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            for images, targets in validation:
                evaluator.update(predict(model(images)), targets)
        result = evaluator.compute()  # on every rank
        evaluator.reset()
        if os.environ.get("RANK", "0") == "0":
            print(f"epoch {epoch}: mAP {result.map:.3f} on {result.image_count} images", flush=True)
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
