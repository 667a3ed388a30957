"""The forms that steps are printed in: terminal, page, slides and sheets."""
