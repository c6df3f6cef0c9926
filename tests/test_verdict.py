import numpy as np
import pytest
from PIL import Image

from pcgen_tf import cli, data
from pcgen_tf.runs.verdict import verdict_on

POINTS = 512


class Giving:
    """Stands in for a model whose samples are known."""

    num_points = POINTS

    def __init__(self, clouds):
        self.clouds = data.ShapeSet(clouds, POINTS).to_array(seed=1)

    def sample(self, count, seed):
        return np.resize(self.clouds, (count, POINTS, 3))


@pytest.fixture(scope="module")
def chairs():
    return data.make_shapes("chair", 300, 4 * POINTS)


def verdict(samples, training, held_out=None):
    sets = (None if x is None else data.ShapeSet(x, POINTS) for x in (training, held_out))
    return " ".join(verdict_on(Giving(samples), *sets))


def test_a_third_of_copies_is_said_plainly(chairs):
    said = verdict(np.concatenate([chairs[:20], chairs[:20], chairs[100:188]]), chairs[:20])
    assert "This model copies" in said
    assert any(f"{share}% of them are near copies" in said for share in range(31, 38))


def test_new_real_shapes_are_called_new_and_lifelike(chairs):
    said = verdict(chairs[120:248], chairs[:120], chairs[248:])
    assert "This model copies" not in said
    assert "few" not in said
    assert float(said.split("novelty is ")[1][:4]) == pytest.approx(1, abs=0.25)
    assert float(said.split("surfaces are ")[1][:4]) == pytest.approx(1, abs=0.1)
    assert int(said.split("held-out shapes ")[1].split("%")[0]) == pytest.approx(50, abs=15)


def test_few_shapes_are_named_even_when_nothing_is_copied(chairs):
    assert "With only 20 shapes" in verdict(chairs[100:228], chairs[:20])


def test_train_ends_with_a_picture_and_the_verdict(chairs, tmp_path, capsys):
    data.write_clouds(chairs[:12], tmp_path / "chairs.npy")
    small = ["epochs=2", "num_points=128", "model.latent_dim=22", "model.decoder_widths=[8]"]
    places = ["--data", str(tmp_path / "chairs.npy"), "--out", str(tmp_path / "run")]
    assert cli.main(["train", "vae", *places, *small]) == 0
    assert "novelty is" in capsys.readouterr().out
    assert np.ptp(np.asarray(Image.open(tmp_path / "run" / "logs" / "samples.png"))) > 100
