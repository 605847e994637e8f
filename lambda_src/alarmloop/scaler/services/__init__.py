"""The scaler's edge: every call to AWS, and the translation of what comes back."""
