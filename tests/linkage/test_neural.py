import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import CLEAN, first_picks, held_out, key_of, traces_of

import tracerisk
from tracerisk.linkage.attack import Hints
from tracerisk.linkage.metrics import Standing
from tracerisk.linkage.registry import IN_AN_EXTRA, make_attack
from tracerisk.linkage.shortlist import Wanted
from tracerisk.shards import Shards
from tracerisk.simulate import City, simulate_checkins
from tracerisk.tasks import Task

torch = pytest.importorskip("torch")

from tracerisk.linkage.dplink.model import Network  # noqa: E402
from tracerisk.linkage.neural import t2vec, training, tuler  # noqa: E402
from tracerisk.linkage.neural.settings import NeuralSettings  # noqa: E402
from tracerisk.linkage.neural.vocabulary import Sequences, Vocabulary  # noqa: E402

CPU = torch.device("cpu")
VARIANTS = [
    NeuralSettings(width=8),
    NeuralSettings(width=8, recurrent="lstm", pooling="mean", attention="general", matcher=False),
    NeuralSettings(width=8, attention="mlp"),
]


def sequences(lengths, seed):
    return Sequences(np.append(0, np.cumsum(lengths)), np.random.default_rng(seed).integers(1, 20, (sum(lengths), 4)))


@pytest.mark.parametrize("settings", VARIANTS)
def test_padding_and_batch_order_change_no_score(settings):
    first, second = sequences([1, 9, 4], 0), sequences([7, 2, 12], 1)
    network = Network(20, settings).double().eval()
    encoders = [
        kind.double().eval() for kind in (tuler.Classifier(20, 3, settings), t2vec.EncoderDecoder(20, settings))
    ]

    def scores(order):
        ours, theirs = (side.select(np.array(order)).padded(CPU) for side in (first, second))
        pair = network(network.encode(*ours), network.encode(*theirs))
        return torch.cat([pair[:, None], *(encoder(*ours) for encoder in encoders)], dim=1)

    alone = torch.cat([scores([n]) for n in range(3)])
    assert torch.allclose(scores([0, 1, 2]), alone)
    assert torch.allclose(scores([2, 0, 1]), alone[[2, 0, 1]])


@pytest.mark.parametrize(
    ("name", "settings"), [*(("dplink", one) for one in VARIANTS), ("tuler", VARIANTS[0]), ("t2vec", VARIANTS[0])]
)
def test_every_part_receives_gradients(name, settings, monkeypatch):
    reached, clip = set(), torch.nn.utils.clip_grad_norm_

    def watch(parameters, limit):
        reached.update(
            key for key, value in attack.model.named_parameters() if value.grad is not None and value.grad.any()
        )
        return clip(parameters, limit)

    monkeypatch.setattr(training.nn.utils, "clip_grad_norm_", watch)
    people = traces_of([(p, 3_600 * n, 50 + (p + n) % 9 / 100, 10) for p in range(12) for n in range(6)])
    attack = make_attack(name)
    attack.settings = replace(settings, most_steps=8)
    attack.fit(Shards.of(people), people, Hints(pois=pl.DataFrame({"category": ["bar"], "lat": 50.01, "lon": 10.0})))
    assert reached == dict(attack.model.named_parameters()).keys()


@pytest.mark.parametrize("planted", [True, False])
def test_a_planted_signal_is_learnt_and_none_is_invented(planted):
    """The two services share no place. Only known pairs can teach that one's place 5 is the other's place 25."""
    rng = np.random.default_rng(0)
    kind = rng.integers(10, size=500)
    release, background = (
        traces_of([(p, 86_400 * n + p, 50 + (own[p] + shift) / 10, 10) for p in range(500) for n in range(3)])
        for own, shift in ((kind, 0), (kind if planted else rng.permutation(kind), 20))
    )
    known, tested = (background.select(part) for part in np.split(np.arange(500), [300]))
    shards, attack = Shards.of(release), make_attack("dplink")
    attack.settings = NeuralSettings(width=16, epochs=200, most_steps=400)
    attack.fit(shards, background, Hints(known_pairs=Task.of(shards, [known])))
    among = np.column_stack([tested.person, np.roll(tested.person, 1)])
    first = Standing.of(attack.score(shards, tested, Wanted(2, among)), tested.person, 2).within(1).mean()
    assert first > 0.85 if planted else 0.4 < first < 0.6


def test_the_three_poi_encodings():
    vocabulary = Vocabulary.of([traces_of([(0, 0, 50, 10), (0, 1, 50, 10), (0, 2, 51, 10)])], 200)
    pois = pl.DataFrame({"category": ["bar"] * 4 + ["zoo"], "lat": [50.0, 50, 50, 51, 50], "lon": 10.0})
    features = [vocabulary.poi_features(pois, kind)[1, :2].tolist() for kind in ("multi-hot", "probability", "tf-idf")]
    assert features == [[1, 1], [0.75, 0.25], pytest.approx([0, 0.25 * np.log(1.5)])]


@pytest.fixture(scope="module")
def town():
    return held_out(simulate_checkins(City.build(40, seed=3), days=30), 5)


@pytest.mark.parametrize("name", IN_AN_EXTRA)
def test_a_saved_model_is_private_and_gives_the_same_links(name, town, tmp_path):
    path = tmp_path / "model.safetensors"
    links = tracerisk.link(*town, attack=name, save_model=path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert tracerisk.link(*town, attack=name, model=path, seed=9).equals(links)
    with pytest.raises(tracerisk.Refusal, match=f"holds {name}"):
        tracerisk.link(*town, attack="t2vec" if name == "tuler" else "tuler", model=path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(tracerisk.Refusal, match="damaged"):
        tracerisk.link(*town, attack=name, model=path)


@pytest.mark.parametrize("name", IN_AN_EXTRA)
def test_a_model_stored_in_format_1_still_gives_its_scores(name):
    stored = Path(__file__).parent / "models"
    links = tracerisk.link(CLEAN, CLEAN.head(6), attack=name, model=stored / f"{name}-format-1.safetensors")
    assert links["score"].to_list() == pytest.approx(json.loads((stored / "scores.json").read_text())[name], abs=1e-4)


def test_known_pairs_are_left_out_of_links_and_of_scores(town):
    key = key_of(town[1]).sort("release_id")
    links = tracerisk.link(*town, attack="dplink", known_pairs=key.head(10))
    assert set(first_picks(links)["background_id"]) == set(key["background_id"][10:])
    assert tracerisk.benchmark(*town, key, attacks="dplink", known_pairs=key.head(10)).people == len(key) - 10


def test_the_core_runs_without_torch_and_names_the_extra():
    script = """
import sys; sys.modules["torch"] = None
import polars as pl, tracerisk
data = pl.DataFrame({"id": ["a", "b"], "time": "2024-03-14 06:00", "lat": [50.0, 51.0], "lon": 9.0})
tracerisk.link(data, data, attack="lrcf")
tracerisk.link(data, data, attack="dplink")
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.stderr.endswith("pip install '.[neural]'\n")
