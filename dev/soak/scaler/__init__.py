"""The scaler's promises: `story` draws a world, `play` runs it, and `judges` read its timeline."""
