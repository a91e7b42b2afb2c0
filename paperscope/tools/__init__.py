"""What a baseline can do with the corpus."""
