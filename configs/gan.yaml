# A WGAN-GP for a CPU: the paper's recommended critic in narrower networks, with larger steps and
# averaged weights. At this learning rate a sigmoid on the critic can saturate.
epochs: 600
batch_size: 16
learning_rate: 0.001
schedule: cosine
model:
  type: gan
  latent_dim: 32
  generator_options: {bounded: false}
  critic: pointnet_mix
  critic_options: {widths: [32, 64, 256], head_widths: [256], sigmoid: false}
  n_critic: 3
  average_decay: 0.99
scoring:
  every: 25
