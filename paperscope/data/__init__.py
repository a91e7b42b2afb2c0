"""Dataset files in, questions and gold out."""
