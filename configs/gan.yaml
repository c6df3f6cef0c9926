# A WGAN-GP that trains in minutes on a CPU: a critic that sees density, one update of it for each
# of the generator, and averaged weights. At such learning rates a sigmoid on a critic can saturate.
epochs: null
batch_size: 32
learning_rate: 2.0e-3
schedule: cosine
model:
  type: gan
  generator: patches
  latent_dim: 32
  decoder_widths: [256, 256]
  critic: density
  critic_options: {sigmoid: false}
  n_critic: 1
  generator_rate: 0.5
  betas: [0, 0.99]
  average_decay: 0.99
scoring:
  every: 25
