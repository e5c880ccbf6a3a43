"""Scores Parquet shards of detections on a Dask cluster, and merges them into one result.

    python examples/dask_shards.py GT SHARDS_FOLDER [SCHEDULER_ADDRESS]

Without an address it starts a local cluster. It needs dask[distributed] and pyarrow.
"""

import sys
from pathlib import Path

import pyarrow.parquet
from dask.distributed import Client, LocalCluster

import detval


def collect(shard: Path, ground_truth: detval.GroundTruth) -> detval.Evaluator:
    """On a worker: reads and checks one shard. An image's rows may lie in several."""
    evaluator = detval.Evaluator(ground_truth, box_format="xywh")
    evaluator.update(pyarrow.parquet.read_table(shard))
    return evaluator


def score(client: Client, gt: str, shards: list[Path]) -> detval.Result:
    [ground_truth] = client.scatter([detval.load_ground_truth(gt)], broadcast=True)
    first, *others = client.gather(client.map(collect, shards, ground_truth=ground_truth))
    # AP ranks all detections together, so it is the evaluators that merge and not their scores.
    return first.merge(*others).compute()


if __name__ == "__main__":
    gt, folder, *address = sys.argv[1:]
    with Client(*address or [LocalCluster(dashboard_address=None)]) as client:
        print(score(client, gt, sorted(Path(folder).resolve().glob("*.parquet"))))
