epochs: 2
batch_size: 16
learning_rate: 0.002
schedule: cosine
num_points: 16
normalization: shape
validation_fraction: 0.05
seed: 0
model:
  type: autoencoder
  latent_dim: 2
  encoder_widths:
  - 4
  pooling: mix
  encoder_points: 384
  decoder_widths:
  - 4
  beta:
  relative_beta: 0.003
  epsilon: 0.0
  warmup_steps: 500
  prior_steps: 3000
loss:
  type: emd
  point_reduction: mean
  tolerance: 0.15
  squared: true
