"""What a walkthrough says, at each detail."""
