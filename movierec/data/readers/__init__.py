"""The steps of `load`: finding or downloading the files, and telling which column is what."""
