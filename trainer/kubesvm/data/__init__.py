"""Readers, storage and scaling."""
