"""Models whose scores are made of rules, as mined or with learnt weights."""
