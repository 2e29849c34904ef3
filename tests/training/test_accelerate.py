import json
import os
import socket
import subprocess
import sys

import pandas as pd
import pytest
import yaml

from voice_disorder import train
from voice_disorder.training.recipe import SHIPPED


@pytest.fixture(scope="module")
def two_ranks(clinic, quick, tmp_path_factory):
    """One launch runs a row for each mode, with an empty cache for the ranks to fill."""
    folder = tmp_path_factory.mktemp("ranks")
    tuned = quick | {"expert.steps": 2, "only_folds": [0], "calibrate": False}
    rows = {"frozen": quick | {"augmentation": {"copies": 1}, "final_model": True}}
    rows |= {mode: tuned | {"mode": mode} for mode in ("lora", "full")}
    (folder / "table.yaml").write_text(yaml.safe_dump({"rows": rows}, sort_keys=False))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--main_process_port", str(port)]
    launch += ["--config_file", SHIPPED / "accelerate/two-cpus.yaml", "-m", "voice_disorder"]
    done = subprocess.run(
        [*launch, "compare", folder / "table.yaml", "--data", clinic, "--output", folder],
        env=os.environ
        | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
        | {"ACCELERATE_USE_CPU": "true", "VOICE_DISORDER_CACHE": str(folder / "cache")},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.count("| Row |") == 1
    return folder


@pytest.mark.parametrize(("mode", "sessions"), [("frozen", 24), ("lora", 12), ("full", 12)])
def test_two_ranks_score_each_session_once(two_ranks, mode, sessions):
    assert json.loads((two_ranks / mode / "run.json").read_text())["processes"] == 2
    scored = pd.read_csv(two_ranks / mode / "predictions.csv")
    assert len(scored) == scored["session"].nunique() == sessions


def test_two_ranks_give_what_one_gives(two_ranks, corpus, tmp_path):
    train(corpus, two_ranks / "frozen/recipe.yaml", output=tmp_path)
    one, two = (pd.read_csv(f / "predictions.csv") for f in (tmp_path, two_ranks / "frozen"))
    pd.testing.assert_frame_equal(one, two, atol=2e-3)
