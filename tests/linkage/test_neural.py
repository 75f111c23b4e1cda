import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import CLEAN, first_picks, held_out, key_of, traces_of
from scipy.special import expit, softmax

import tracerisk
from tracerisk.data.shards import Shards
from tracerisk.data.tasks import Task
from tracerisk.linkage.attack import Hints
from tracerisk.linkage.metrics import Ranks
from tracerisk.linkage.registry import IN_AN_EXTRA, make_attack
from tracerisk.linkage.shortlist import Wanted
from tracerisk.simulate import City, simulate_checkins

torch = pytest.importorskip("torch")

from tracerisk.linkage.dplink.model import Network  # noqa: E402
from tracerisk.linkage.neural import t2vec, training, tuler  # noqa: E402
from tracerisk.linkage.neural.settings import DPLINK_AS_PUBLISHED, NeuralSettings  # noqa: E402
from tracerisk.linkage.neural.vocabulary import Sequences, Vocabulary  # noqa: E402

CPU = torch.device("cpu")
VARIANTS = [
    NeuralSettings(width=8),
    NeuralSettings(width=8, recurrent="lstm", pooling="mean", attention="general", matcher=False),
    NeuralSettings(width=8, attention="mlp"),
    replace(DPLINK_AS_PUBLISHED, width=8),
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
            key
            for key, value in attack.model.named_parameters()
            if value.grad is not None and value.grad.to_dense().any()
        )
        return clip(parameters, limit)

    monkeypatch.setattr(training.nn.utils, "clip_grad_norm_", watch)
    people = traces_of(
        [(p, 86_400 * (n // 3) + 600 * n, 50 + (p + n) % 9 / 100, 10) for p in range(12) for n in range(6)]
    )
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
    first = Ranks.of(attack.score(shards, tested, Wanted(2, among)), tested.person, 2).within(1).mean()
    assert first > 0.85 if planted else 0.4 < first < 0.6


def test_dplink_scores_a_pair_of_days_by_the_papers_equations():
    rng = np.random.default_rng(0)
    release, background = (
        traces_of([(p, 3_600 * n, 50 + rng.integers(6) / 50, 10) for p in range(4) for n in range(p + extra)])
        for extra in (2, 1)
    )
    shards, attack = Shards.of(release), make_attack("dplink")
    attack.settings = replace(DPLINK_AS_PUBLISHED, width=8, matcher=True, most_steps=3)
    attack.fit(shards, background, Hints(pois=pl.DataFrame({"category": ["bar"], "lat": 50.02, "lon": 10.0})))
    w = {name: value.cpu().numpy() for name, value in attack.model.state_dict().items()}

    def linear(name, x):
        return w[f"{name}.weight"] @ x + w[f"{name}.bias"]

    def encode(traces, person):
        xs, hs, h = [], [], np.zeros(8)
        for cell, _, _, hour in attack.vocabulary.encode(traces.select(traces.find(np.array([person])))).tokens:
            place, time = w["location_encoder.place.weight"][cell], w["location_encoder.hour.weight"][hour]
            x = np.tanh([*place, *time, *linear("location_encoder.poi", w["location_encoder.pois"][cell])])
            (rx, fx, cx), (rh, fh, ch) = (
                np.split(
                    w[f"sequential_encoder.recurrent.weight_{side}_l0"] @ own
                    + w[f"sequential_encoder.recurrent.bias_{side}_l0"],
                    3,
                )
                for side, own in (("ih", x), ("hh", h))
            )
            h = (1 - expit(fx + fh)) * np.tanh(cx + expit(rx + rh) * ch) + expit(fx + fh) * h
            xs, hs = [*xs, x], [*hs, h]
        return np.array(xs), np.array(hs), np.max(hs, axis=0)

    def fuse(own, other):
        (x, h, z), (other_x, _, other_z) = own, other
        s, y = softmax((x @ other_x.T).mean(axis=1)) @ x, softmax(h @ other_z) @ h
        return np.tanh(linear("comparator.fusion.0", np.concatenate([s, y, z])))

    found = attack.score(shards, background, Wanted(4, np.tile(np.arange(4), (4, 1))))
    for q, k in np.ndindex(4, 4):
        a, b = encode(background, background.person[q]), encode(release, found.person[q, k])
        hidden = linear("comparator.layers.0", np.concatenate([fuse(a, b), fuse(b, a)]))
        logit = linear("comparator.layers.2", torch.selu(torch.from_numpy(hidden)).numpy())
        assert found.score[q, k] == pytest.approx(logit[0], abs=1e-6)


def test_dplink_cuts_traces_into_local_days():
    people = traces_of([(0, 3_600 * hour, 50, 10) for hour in (1, 21, 23, 24, 75)], utc_offset_s=[7_200] * 5)
    attack = make_attack("dplink")
    attack.fit(Shards.of(people), people, Hints())
    assert attack._slices(people).sequences.lengths.tolist() == [2, 2, 1]


def test_training_stops_when_it_no_longer_gains_and_keeps_the_best_weights():
    model = torch.nn.Sequential(torch.nn.Embedding(1, 1, sparse=True), torch.nn.Linear(1, 1))

    def output():
        return model(torch.zeros(1, dtype=torch.long)).sum()

    def quality():
        seen.append(output().item())
        return -abs(len(seen) - 3)

    seen = []
    steps = training.train_to_convergence("Test", model, output, quality, 10_000, 0.01)
    assert steps == training.STEPS_PER_CHECK * (2 + training.PATIENCE * (training.HALVINGS + 1))
    assert output().item() == seen[2] > seen[-1]


@pytest.mark.parametrize("name", IN_AN_EXTRA)
def test_no_host_tensor_reaches_the_model_unless_it_is_moved_to_the_device(name, town, monkeypatch):
    """Without a GPU: tensors from NumPy are marked, `.to(device)` clears the mark, and no layer may see it."""
    moved, from_numpy = [], torch.from_numpy

    class Host(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, arguments=(), named=None):
            with torch._C.DisableTorchFunctionSubclass():
                if function is torch.Tensor.to:
                    moved.append(arguments[1])
                    return arguments[0].as_subclass(torch.Tensor)
                if function in (torch.Tensor.long, torch.Tensor.float):
                    return function(*arguments).as_subclass(cls)
                assert function is torch.Tensor.copy_, f"{function} was given a tensor that is still on the host"
                return function(*arguments)

    monkeypatch.setattr(torch, "from_numpy", lambda array: from_numpy(array).as_subclass(Host))
    assert len(tracerisk.link(*town, attack=name))
    assert {device.type for device in moved} == {training.best_device().type}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("name", IN_AN_EXTRA)
def test_a_model_trained_on_a_gpu_scores_the_same_on_a_cpu(name):
    rng = np.random.default_rng(0)
    people = traces_of([(p, 30_000 * n, 50 + (p + rng.integers(3)) / 50, 10) for p in range(20) for n in range(12)])
    shards, on_gpu, on_cpu = Shards.of(people), make_attack(name), make_attack(name)
    on_gpu.fit(shards, people, Hints())
    on_cpu.device = CPU
    on_cpu.load(on_gpu.to_bytes())
    assert next(on_gpu.model.parameters()).is_cuda
    scores = [attack.score(shards, people, Wanted(5)).ranked().score for attack in (on_gpu, on_cpu)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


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


@pytest.mark.parametrize(("name", "version"), [*((name, 1) for name in IN_AN_EXTRA), ("dplink", 2)])
def test_a_stored_model_still_gives_its_scores(name, version):
    stored = Path(__file__).parent / "models"
    links = tracerisk.link(CLEAN, CLEAN.head(6), attack=name, model=stored / f"{name}-format-{version}.safetensors")
    expected = json.loads((stored / f"scores-format-{version}.json").read_text())[name]
    assert links["score"].to_list() == pytest.approx(expected, abs=1e-4)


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
