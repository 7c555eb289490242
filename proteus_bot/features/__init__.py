"""`Feature`, and the features that come with the framework."""
