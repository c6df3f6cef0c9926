# A plain auto-encoder: it encodes, reconstructs and interpolates, but has no prior to sample.
model:
  type: autoencoder
