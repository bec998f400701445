"""The duplex models of Cacheda, Fernández, Novoa and Carneiro (2018)."""
