"""From a CSV file to a trained network, for `stepgrad train` and `stepgrad predict`."""
