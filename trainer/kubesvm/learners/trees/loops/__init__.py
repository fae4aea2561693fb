"""The compiled loops. They use integers and exactly rounded operations, so that all CPUs agree."""
