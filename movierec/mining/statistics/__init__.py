"""Statistical tests of rules, and their corrections for multiple testing."""
