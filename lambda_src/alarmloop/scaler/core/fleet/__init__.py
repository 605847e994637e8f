"""The instances: the phase that each is in, and what is done with it next."""
