"""Fixed forms: predict their scores and times, assemble them to goals, build and save them."""
