"""What runs the two graphs of the model. Everything above them is shared."""
