# The default recipe: a VAE on the true EMD. Settings left out keep their defaults.
model:
  type: vae
loss:
  type: emd
