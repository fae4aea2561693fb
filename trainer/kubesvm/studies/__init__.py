"""Speed-up studies, and pictures of finished runs."""
