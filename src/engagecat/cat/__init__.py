"""One adaptive test: its design, its scorer, and the step that replays, simulations and live tests share."""
