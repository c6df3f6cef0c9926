# `gan_paper` for several categories at once, for which the paper trains fewer epochs.
epochs: 1500
batch_size: 32
learning_rate: 1.0e-4
schedule: constant
num_points: 2048
validation_fraction: 0
model:
  type: gan
  latent_dim: 512
  generator: fc
  critic: pointnet_mix
  n_critic: 10
  penalty_weight: 1
