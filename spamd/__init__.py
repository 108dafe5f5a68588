"""A Naive Bayes spam filter daemon that learns and forgets exactly."""
