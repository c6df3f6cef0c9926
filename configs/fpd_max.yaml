# The classifier whose features give FPD-Max. Train it on a set with many categories.
model:
  type: classifier
  backbone: pointnet_max
augment:
  scaling: 0.1
