import os
import signal
import time

import numpy as np
import pytest
from distributed import LocalCluster

from rockutils import evaluate, make_model, store
from rockutils.cli import main
from rockutils.data.splits import Split, make_folds
from rockutils.models.baselines import Majority
from rockutils.models.network import KerasClassifier
from rockutils.scoring import cluster
from rockutils.scoring import fitting as runs


@pytest.fixture(scope="module")
def address():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **settings) as local:
        yield local.scheduler_address


def test_workers_give_the_local_results_and_fill_the_store(address, table, monkeypatch):
    small = {"size": (32, 32), "units": 16, "views": 1, "epochs": 1}
    model, folds = make_model("vgg16", **small), make_folds(table) % 2
    with store.scratch():
        local = runs.cross_validate(model, table, folds)
    monkeypatch.setenv(cluster.VARIABLE, address)
    monkeypatch.setattr(KerasClassifier, "_train", lambda *_: pytest.fail("trained here"))
    with store.scratch():
        remote = runs.cross_validate(model, table, folds)
        monkeypatch.delenv(cluster.VARIABLE)
        again = runs.cross_validate(model, table, folds)
    np.testing.assert_array_equal(remote.probabilities, local.probabilities)
    np.testing.assert_array_equal(again.probabilities, local.probabilities)


def test_a_killed_worker_loses_only_its_current_job(address, table, tmp_path, monkeypatch):
    class Slow(Majority):
        def _learn(self, rows, labels):
            (tmp_path / f"{len(rows)}.{os.getpid()}.{time.time_ns()}").touch()
            time.sleep(1)
            if len(rows) == 33 and len(list(tmp_path.glob("33.*"))) == 1:
                time.sleep(2)  # The worker's last result is still on its way to the client.
                os.kill(os.getpid(), signal.SIGKILL)
            return super()._learn(rows, labels)

    monkeypatch.setenv(cluster.VARIABLE, address)
    finished = runs.run_all([(Slow(), Split(table[n:], None, table)) for n in range(6)])
    shares = [run.test.probabilities[0, 0] for run in finished]
    assert shares == [(12 - n) / (36 - n) for n in range(6)]
    assert len(list(tmp_path.iterdir())) == 7


def test_a_users_own_classifier_runs_on_the_workers(address, table):
    here = os.getpid()

    class Elsewhere(Majority):
        def _learn(self, rows, labels):
            assert os.getpid() != here
            return super()._learn(rows, labels)

    result = evaluate(table, Elsewhere(), scheduler=address)
    assert result.comparisons.loc["majority", "difference"] == 0


def test_a_bad_address_is_refused_before_any_work(capsys):
    assert main(["run", "--scheduler", "nonsense://127.0.0.1"]) == 1
    assert "No Dask scheduler answers" in capsys.readouterr().err
