"""Each half's promises, judged from outside on generated worlds."""
