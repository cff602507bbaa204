"""What every layer needs: errors, threads, compiling, progress and safe writing."""
