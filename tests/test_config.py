import re
from pathlib import Path
from typing import ClassVar

import pytest

from pcgen_tf import losses, models, networks, runs
from pcgen_tf.errors import InputError
from pcgen_tf.runs import Config, load_config
from pcgen_tf.runs.config_files import save_config
from pcgen_tf.runs.families import FAMILIES, AutoEncoderFamily
from pcgen_tf.runs.families.base import Plan
from pcgen_tf.runs.schema import LossSettings
from tests.test_runs import SAVED, TINY_OF, tiny_shapes

SHIPPED = sorted(path.stem for path in (Path(__file__).parents[1] / "configs").glob("*.yaml"))


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_configs_load_by_name_and_survive_saving(name, tmp_path):
    save_config(load_config(name), tmp_path / "config.yaml")
    assert load_config(tmp_path / "config.yaml") == load_config(name)


def test_the_default_config_and_the_python_defaults_are_one_recipe():
    config = load_config("vae")
    configured, plain = config.model.build(Plan(config, steps=1)), models.VAE()
    plain.compile()
    assert [w.shape for w in configured.weights] == [w.shape for w in plain.weights]
    for name in (
        "beta",
        "relative_beta",
        "epsilon",
        "warmup_steps",
        "prior_steps",
        "encoder_points",
    ):
        assert getattr(configured, name) == getattr(plain, name)
    assert isinstance(plain.loss, losses.Likelihood)
    assert Config().loss.type == "likelihood"
    others = models.AutoEncoder(64)
    others.compile()
    assert isinstance(others.loss, losses.Blend)
    assert others.loss.tolerance == load_config("autoencoder").loss.tolerance


def test_overrides():
    changes = ["epochs=3", "learning_rate=1e-4", "model.decoder_widths=[8, 9]", "model.beta=null"]
    config = load_config("vae_paper", changes)
    assert (config.epochs, config.learning_rate, config.num_points) == (3, 1e-4, 2500)
    assert (config.model.decoder_widths, config.model.beta) == ((8, 9), None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("# Größe\r\nepochs: 7\r\n\r\nloss:\r\n".encode(encoding))
    assert load_config(tmp_path / "a.yaml", ["loss.type=chamfer"]).epochs == 7


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("epocs=3", "Did you mean `epochs`?"),
        ("Epochs=3", "Did you mean `epochs`?"),
        ("batch-size=3", "Did you mean `batch_size`?"),
        ("beta=3", "Did you mean `model.beta`?"),
        ("model.latent_dims=3", "Did you mean `model.latent_dim`?"),
        ("modle.beta=3", "Did you mean `model`?"),
        ("model.epochs=3", "Did you mean `epochs`?"),
        ("zzz=3", "The settings are epochs, batch_size"),
        ("epochs", "not of the form key=value"),
        ("epochs=0", "`epochs` cannot be 0"),
        ("epochs=2.5", "`epochs` cannot be 2.5"),
        ("epochs=true", "`epochs` cannot be True"),
        ("learning_rate=0,001", "`learning_rate` cannot be '0,001'"),
        ("learning_rate=.nan", "`learning_rate` cannot be nan"),
        ("model.pooling=sum", "'max', 'avg' or 'mix'"),
        ("loss=chamfer", "set `loss.type`"),
        ("align=z", "`align` cannot be 'z': it should be true, false or up"),
        ("loss.squared=false", "`squared` has no effect on likelihood"),
        ("model.decoder_widths=[8", "not valid YAML"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_config("vae", [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epochs: 1\nepochs: 2", "line 2 .*duplicate key"),
        ("model:\n\tbeta: 1", "line 2 is not valid YAML"),
        ("epochs: 2024-13-45", "not valid YAML: month"),
        ("model: {type: flow}", "must be one of vae, autoencoder"),
        ("epochs=3", "key: value"),
        ("", "key: value"),
        ("epochs: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "a.yaml")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match=", ".join(SHIPPED)):
        load_config("vea")


@pytest.mark.parametrize(("shapes", "seen"), [(300, 72_000), (700, 150_000), (9000, 150_000)])
def test_by_default_a_run_s_length_is_bounded(shapes, seen):
    for name, speed in ("autoencoder", 1), ("gan", 2), ("vae", 4):
        assert load_config(name).epochs_for(shapes) * shapes == pytest.approx(
            speed * seen, rel=0.03
        )
    assert load_config("vae", ["epochs=3"]).epochs_for(shapes) == 3


def test_the_recipe_s_defaults_reach_only_the_types_that_use_them():
    assert load_config("autoencoder").model.generator == "patches"
    assert load_config("vae", ["model.type=gan"]).model.generator == "fc"
    assert load_config("vae", ["model.beta=1", "model.prior_steps=0"]).model.beta == 1


@pytest.mark.parametrize("kind", ["gan", "classifier"])
def test_a_released_run_s_config_is_what_its_command_still_means(kind):
    saved = load_config(SAVED / "format_2" / kind / "config.yaml")
    assert saved == load_config("vae", [*TINY_OF[kind], "schedule=constant"])


def test_a_config_made_in_python_is_the_one_that_overrides_make():
    made = Config(loss=LossSettings(tolerance=0.1))
    assert made == load_config("vae", ["loss.tolerance=0.1"])
    assert Config(model={"type": "gan"}) == load_config("vae", ["model.type=gan"])


@pytest.mark.parametrize(
    "override",
    ["model.prior_steps=8000", "model.relative_beta=0.001", "model.pooling=mix", "loss.type=blend"],
)
def test_a_setting_of_another_family_is_refused_at_any_value(override):
    with pytest.raises(InputError, match="has no effect on the type gan"):
        load_config("gan", [override])


def test_old_saved_configs_mean_what_they_meant(tmp_path):
    assert load_config(SAVED / "format_1" / "vae" / "config.yaml").model.generator == "fc"
    text = (SAVED / "format_2" / "vae" / "config.yaml").read_text()
    (tmp_path / "a.yaml").write_text(text.replace("  beta:\n", "  beta: 5\n"))
    assert load_config(tmp_path / "a.yaml").model.beta == 5


def test_a_new_family_needs_only_its_line_in_the_registry(monkeypatch, tmp_path):
    class Narrow(AutoEncoderFamily):
        defaults: ClassVar = {**AutoEncoderFamily.defaults, "batch_size": 3}
        width: int = 5

        def model_from(self, plan, **arguments):
            return models.AutoEncoder(**{**arguments, "encoder": networks.pointnet([self.width])})

    monkeypatch.setitem(FAMILIES, "narrow", Narrow)
    config = load_config("vae", ["model.type=narrow", "model.width=6", "epochs=1", "num_points=16"])
    model = runs.train(config, tiny_shapes(), tmp_path, progress=False)
    assert (model.encoder.output_shape, int(model.steps_trained)) == ((None, 12), 3)
    assert load_config(tmp_path / "config.yaml") == config


@pytest.mark.parametrize(
    ("overrides", "loss", "batch_size"),
    [
        ([], "likelihood", 64),
        (["loss.type=chamfer"], "chamfer", 64),
        (["loss.tolerance=0.05"], "blend", 64),
        (["model.generator=patches"], "blend", 16),
        (["model.type=autoencoder"], "blend", 16),
        (["model.type=autoencoder", "model.generator=gaussians"], "likelihood", 64),
    ],
)
def test_the_defaults_follow_the_generator(overrides, loss, batch_size):
    config = runs.load_config("vae", overrides)
    assert (config.loss.type, config.batch_size) == (loss, batch_size)


def test_the_likelihood_is_refused_for_a_generator_of_points():
    with pytest.raises(InputError, match="only the generator `gaussians`"):
        runs.load_config("vae", ["model.generator=fc", "loss.type=likelihood"])
