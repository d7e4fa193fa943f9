"""Code that the notebooks share, and the stage that executes them."""
