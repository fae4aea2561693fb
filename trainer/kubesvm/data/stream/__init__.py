"""Labelled data of any size: it is parsed once into pieces, which then pass again and again, shuffled."""
