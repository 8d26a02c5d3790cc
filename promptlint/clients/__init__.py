"""What each SDK and framework sends."""
