# A WGAN-GP for a CPU: the paper's recommended critic in narrower networks, with larger steps and
# averaged weights. At such learning rates a sigmoid on the critic can saturate.
epochs: 500
batch_size: 16
learning_rate: 5.0e-4
model:
  type: gan
  latent_dim: 64
  decoder_widths: [256, 256]
  critic: pointnet_mix
  critic_options: {widths: [32, 64, 256], head_widths: [256], sigmoid: false}
  n_critic: 3
  average_decay: 0.99
scoring:
  every: 25
