# The plain auto-encoder of the same paper as `vae_paper`. It also tries loss.type=chamfer.
epochs: 100
batch_size: 16
learning_rate: 1.0e-5
schedule: constant
num_points: 2500
model:
  type: autoencoder
  latent_dim: 32
  encoder_widths: [64, 128, 256]
  pooling: max
  encoder_points: null
  generator: fc
  decoder_widths: [512]
loss:
  type: emd
  point_reduction: sum
