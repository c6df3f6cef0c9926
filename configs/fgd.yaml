# The classifier whose features give FGD. Train it on a set with many categories.
model:
  type: classifier
  backbone: dgcnn
augment:
  scaling: 0.1
