# A WGAN-GP that trains in well under an hour on two cores: the paper's recommended critic, in
# narrower networks, with quicker steps and averaged weights.
epochs: 300
batch_size: 16
learning_rate: 5.0e-4
schedule: cosine
model:
  type: gan
  latent_dim: 64
  decoder_widths: [256, 256]
  critic: pointnet_mix
  critic_options: {widths: [32, 64, 256], head_widths: [256]}
  n_critic: 3
  average_decay: 0.99
scoring:
  every: 25
