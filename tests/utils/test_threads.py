"""How many threads there are by default, and how two jobs share them."""

import os
import threading

import pytest

from detval.utils import parallel
from detval.utils.cpu_quota import cpu_quota

V1 = "5:memory:/other\n4:cpuset:/other\n3:cpu,cpuacct:/pods/a\n0::/"


def in_v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "1000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "150000 50000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "200000 100000", "a/cpu.max": "800000 100000"}, 2),
        ("0::/a:b", {"a:b/cpu.max": "200000 100000", "c/cpu.max": "100000 100000"}, 2),
        ("0::/not/mounted", {"cpu.max": "200000 100000"}, 2),
        (V1, in_v1("cpu/pods/a", 250000) | in_v1("cpu", -1) | in_v1("cpu/other", 1000), 3),
        (V1, in_v1("cpu", 600000), 6),
        (V1, in_v1("cpu", -1), None),
        ("0::/", {"cpu.max": "100000 0"}, None),
        ("nonsense", {"cpu.max": "a b c"}, None),
        (None, {}, None),
    ],
)
@pytest.mark.skipif(os.name == "nt", reason="a group's name is no file name there")
def test_cpu_quota(tmp_path, groups, files, expected):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(str(tmp_path)) == expected


@pytest.mark.parametrize(
    ("cpus", "quota", "expected"),
    [(8, 3, 3), (2, 3, 2), (8, None, 8), (64, None, 16), (64, 40, 16)],
)
def test_the_default_heeds_the_quota(monkeypatch, cpus, quota, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cpus), raising=False)
    monkeypatch.setattr(parallel, "cpu_quota", lambda: quota)
    assert (parallel.thread_count(), parallel.thread_count(5)) == (expected, 5)


@pytest.mark.parametrize("threads", [1, 2, 3, 5])
def test_jobs_share_the_threads(threads):
    """The last job's tasks can only end together, so they need the first job's turn too."""
    turns, together = threading.Semaphore(threads), threading.Barrier(threads, timeout=60)

    def task(wait):
        assert turns.acquire(blocking=False)
        wait()
        turns.release()
        return 1

    jobs = [
        lambda: sum(parallel.run(task, [lambda: threading.Event().wait(0.001)] * 20, threads)),
        lambda: sum(parallel.run(task, [together.wait] * threads, threads)),
    ]
    assert parallel.share_threads(jobs, threads) == [20, threads]


def test_a_failing_job_stops_the_other():
    done = []

    def wait(index):
        done.append(threading.Event().wait(0.001))

    with pytest.raises(ZeroDivisionError):
        parallel.share_threads([lambda: 1 / 0, lambda: parallel.run(wait, range(60_000), 2)], 2)
    assert len(done) < 60_000
