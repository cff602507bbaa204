"""The commands of `movierec`."""
