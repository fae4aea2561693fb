"""The one decomposition loop and its policy: selection, shrinking, precision and stopping."""
