"""Getting the dataset and its papers onto this machine."""
