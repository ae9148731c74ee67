"""Models of whoever answers, and the bank of questions that they are asked."""
