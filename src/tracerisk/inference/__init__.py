"""What a release reveals about each person: home, workplace, and the kinds of place they visit."""
