"""Ranking: minimise ½‖w‖² + C Σ loss(f(i) − f(j)) over the pairs of a query in which i has the higher label."""
