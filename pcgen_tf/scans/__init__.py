"""Fits a trained decoder to scans, to complete them and to find what is unusual in them."""
