"""One rank of test_training_ranks.py. It pickles what each trial gave, be it an error."""

import multiprocessing
import pickle
import sys
import warnings
from datetime import timedelta
from pathlib import Path
from unittest import mock

import torch.distributed as dist
from support.batching import changed, fed
from torch.utils.data import DistributedSampler
from torchmetrics.utilities.distributed import gather_all_tensors

from detval.training import MeanAveragePrecision
from detval.training.collection import Collection


def trials(rank, ranks, gt, predictions, targets):
    def shard(images, ids=True):
        sides = [[side[image] for image in images] for side in (predictions, targets)]
        return sides if ids else [changed(side, image_id=None) for side in sides]

    padded = list(DistributedSampler(targets, shuffle=False))
    shuffled = list(DistributedSampler(targets, seed=1))
    uneven = [range(2), range(2, len(targets)), []][rank]
    pair = dist.new_group([0, ranks - 1])

    def failing():
        with mock.patch.object(Collection, "packed", side_effect=MemoryError):
            return fed(*shard(uneven)).compute()

    def forked():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            return pool.apply_async(fed(*shard(uneven)).compute).get(20)

    def metric(ids=True, **options):
        metric = MeanAveragePrecision("xywh", **options)
        step = metric(*shard(padded, ids))["map"].item()
        first = metric.compute()["map"].item()
        metric.update([], [])
        return step, first, metric.compute()["map"].item()

    return {
        "uneven": fed(*shard(uneven)).compute,
        "one rank has all": fed(*shard(range(len(targets)) if rank else [])).compute,
        "padded": fed(*shard(shuffled)).compute,
        "ground truth": fed(*shard(shuffled), gt).compute,
        "masks": fed(*shard(shuffled), iou_type="segm").compute,
        "no ids": fed(*shard(padded, ids=False)).compute,
        "no ids, all on all": fed(*shard(range(len(targets)), ids=False)).compute,
        "local": lambda: fed(*shard(uneven)).compute(sync=False),
        "group": lambda: fed(*shard([rank])).compute(group=pair),
        "conflict": fed([{}], [targets[rank] | {"image_id": 0}]).compute,
        "other options": fed(*shard(uneven), max_dets=rank + 1).compute,
        "failure": failing if rank == 1 else fed(*shard(uneven)).compute,
        "forked": forked,
        "metric": metric,
        "metric without ids": lambda: metric(ids=False),
        "metric on step": lambda: metric(
            dist_sync_on_step=True, dist_sync_fn=lambda x, group: gather_all_tensors(x, group)
        ),
        "metric alone": lambda: metric(sync_on_compute=False),
    }


if __name__ == "__main__":
    folder, rank, ranks = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    warnings.simplefilter("ignore")
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", store, timedelta(seconds=60), ranks, rank)
    outcomes = {}
    for name, trial in trials(rank, ranks, *pickle.loads((folder / "data").read_bytes())).items():
        try:
            outcomes[name] = trial()
        except Exception as error:
            outcomes[name] = error
    (folder / f"rank {rank}").write_bytes(pickle.dumps(outcomes))
    dist.barrier()
    dist.destroy_process_group()
