# The default recipe, cut down to train in about two minutes on two cores.
epochs: 240
