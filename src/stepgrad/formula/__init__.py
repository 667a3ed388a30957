"""From typed text to Values."""
