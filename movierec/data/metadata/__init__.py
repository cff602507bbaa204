"""Plots, credits and keywords of movies."""
