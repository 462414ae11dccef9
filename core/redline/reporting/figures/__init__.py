"""Figures for the pages and the reports."""
