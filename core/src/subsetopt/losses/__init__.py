"""The structures that a model's loss can have. Backends dispatch on these classes."""
