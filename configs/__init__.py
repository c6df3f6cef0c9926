"""The YAML recipes that `pcgen train` knows by name."""
