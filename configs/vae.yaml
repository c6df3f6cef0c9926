# The default recipe. Every setting keeps its default; docs/training.md lists them.
model:
  type: vae
