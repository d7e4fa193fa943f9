"""Each source's claims, as checks on the run records. `rule.py` turns checks into verdicts."""
