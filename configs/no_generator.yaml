# The GAN paper's Figure 1: the clouds themselves are learned, from noise, to see what a critic
# teaches. TensorBoard shows them evolve. There are `latent_dim` of them.
epochs: 100
learning_rate: 2.0e-3
validation_fraction: 0
model:
  type: gan
  generator: free
  latent_dim: 32
  critic: pointnet_mix
  critic_options: {sigmoid: false}
  n_critic: 2
