epochs: 2
batch_size: 16
learning_rate: 0.002
schedule: constant
precision: float32
num_points: 16
normalization: dataset
categories: []
up: z
sampling: uniform
validation_fraction: 0.05
checkpoint_seconds: 30.0
seed: 0
model:
  type: vae
  latent_dim: 2
  generator: patches
  generator_options: {}
  decoder_widths:
  - 4
  encoder_widths:
  - 4
  pooling: mix
  encoder_points: 384
  beta:
  relative_beta: 0.001
  epsilon: 0.0
  warmup_steps: 500
  prior_steps: 5
  prior: flow
  conditional: true
  critic: pointnet_mix
  critic_options: {}
  n_critic: 10
  penalty_weight: 1.0
  average_decay: 0.0
  backbone: pointnet_mix
  backbone_options: {}
loss:
  type: blend
  point_reduction: mean
  tolerance: 0.15
  squared: true
augment:
  rotation: 0.0
  mirror:
  scaling: 0.0
  jitter: 0.0
scoring:
  every: 0
  metrics:
  - cd
  choose_by:
