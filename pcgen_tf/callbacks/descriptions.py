"""What each log and picture means, for TensorBoard's cards."""

from pcgen_tf.metrics.report import meaning_of

_MEANINGS = {
    "loss": "All that training minimises.",
    "reconstruction": "How far decoded shapes are from their inputs, by the loss. Lower is better.",
    "kl": "How much a latent vector says of its shape, in nats, before any weight.",
    "kl_weight": "The weight of the KL term. In training it rises from 0.",
    "active_units": "How many latent units differ between shapes. At 0 the model has collapsed.",
    "critic_loss": "What the critic minimises: the weighted penalty, less `wasserstein`.",
    "generator_loss": "Minus the critic's score for samples. It says little of their quality.",
    "wasserstein": "The critic's score for real shapes, less that for samples. It should sink.",
    "penalty": "How far the critic's slope is from 1, squared. It should stay small.",
    "accuracy": "The share of shapes that were given the right category.",
    "learning_rate": "The optimizer's rate at the end of the epoch; in a GAN, the critic's.",
    "samples": "New shapes, from the same noise each time.",
    "reconstructions": "Real shapes, above what the model makes of them.",
    "density": "The first samples, yellow where points crowd together.",
}


def description_of(name: str) -> str | None:
    """Returns None for a user's own log."""
    return _MEANINGS.get(name) or meaning_of(name)
