# The classifier whose features give FPD-Mix. Train it on a set with many categories.
model:
  type: classifier
  backbone: pointnet_mix
augment:
  scaling: 0.1
