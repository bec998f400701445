"""The symptoms, the evidence for them, and profiles over time."""
