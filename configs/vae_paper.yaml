# The settings that "Point Cloud Generation via Variational Auto-encoder" states for its sampling
# experiments. As its authors report, the samples all look alike. The paper gives no layer widths,
# latent size or batch size, so those are ours.
epochs: 500
batch_size: 16
learning_rate: 1.0e-5
schedule: constant
num_points: 2500
model:
  latent_dim: 32
  encoder_widths: [64, 128, 256]
  pooling: max
  encoder_points: null
  generator: fc
  decoder_widths: [512]
  beta: 10000
  epsilon: 3
  warmup_steps: 0
  prior_steps: 0
loss:
  type: emd
  point_reduction: sum
  tolerance: 0.01
