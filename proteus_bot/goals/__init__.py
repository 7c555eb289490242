"""Events, the world model and goals."""
