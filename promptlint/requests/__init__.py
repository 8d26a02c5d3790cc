"""What each SDK and framework sends. A module in `sdks/` that defines `CLIENT` is found by itself."""
