# "Rethinking Sampling in 3D Point Cloud Generative Adversarial Networks", for one category. Set
# model.generator and model.critic for each row of its Table 1. It gives no batch size.
epochs: 6000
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
