"""Statistics, the audit and comparisons."""
