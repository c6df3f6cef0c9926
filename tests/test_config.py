import re
from pathlib import Path

import pytest

from pcgen_tf import losses, models
from pcgen_tf.errors import InputError
from pcgen_tf.runs import Config, load_config
from pcgen_tf.runs.building import build_model
from pcgen_tf.runs.config_files import save_config
from tests.test_runs import SAVED, TINY_OF

SHIPPED = sorted(path.stem for path in (Path(__file__).parents[1] / "configs").glob("*.yaml"))


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_configs_load_by_name_and_survive_saving(name, tmp_path):
    save_config(load_config(name), tmp_path / "config.yaml")
    assert load_config(tmp_path / "config.yaml") == load_config(name)


def test_the_default_config_and_the_python_defaults_are_one_recipe():
    configured, plain = build_model(load_config("vae")), models.VAE()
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
    assert isinstance(plain.loss, losses.Blend)
    assert Config().loss.type == "blend"
    assert plain.loss.tolerance == Config().loss.tolerance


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
        ("loss.squared=false", "`squared` has no effect on blend"),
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
    assert load_config("vae").epochs_for(shapes) * shapes == pytest.approx(seen, rel=0.03)
    assert load_config("vae", ["epochs=3"]).epochs_for(shapes) == 3


def test_the_recipe_s_defaults_reach_only_the_types_that_use_them():
    assert load_config("autoencoder").model.generator == "patches"
    assert load_config("vae", ["model.type=gan"]).model.generator == "fc"
    assert load_config("vae", ["model.beta=1", "model.prior_steps=0"]).model.beta == 1


@pytest.mark.parametrize("kind", ["gan", "classifier"])
def test_a_released_run_s_config_is_what_its_command_still_means(kind):
    saved = load_config(SAVED / "format_2" / kind / "config.yaml")
    assert saved == load_config("vae", [*TINY_OF[kind], "schedule=constant"])
