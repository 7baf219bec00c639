"""The model, defined once in PyTorch for export, reference outputs and the `torch` back end."""
