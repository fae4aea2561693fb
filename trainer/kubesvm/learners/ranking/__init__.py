"""Ranking: minimise ½‖w‖² + C Σ loss(f(i) − f(j)) over a query's pairs in which i has the higher label."""
