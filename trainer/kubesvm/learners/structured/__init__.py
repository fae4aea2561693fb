"""Structured output: a cutting-plane trainer, and the structures that it learns."""
