"""Files as a model can read them."""
