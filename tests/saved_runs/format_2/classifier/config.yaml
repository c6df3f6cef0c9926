epochs: 2
batch_size: 32
learning_rate: 0.002
schedule: constant
precision: float32
num_points: 16
normalization: shape
categories: []
up:
sampling: uniform
validation_fraction: 0.05
checkpoint_seconds: 30.0
seed: 0
model:
  type: classifier
  latent_dim:
  generator: fc
  generator_options: {}
  decoder_widths:
  encoder_widths:
  - 64
  - 128
  - 256
  pooling: mix
  encoder_points: 384
  beta:
  relative_beta: 0.003
  epsilon: 0.0
  warmup_steps: 500
  prior_steps: 3000
  prior: flow
  conditional: false
  critic: pointnet_mix
  critic_options: {}
  n_critic: 10
  penalty_weight: 1.0
  average_decay: 0.0
  backbone: pointnet_mix
  backbone_options:
    widths:
    - 3
loss:
  type: emd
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
