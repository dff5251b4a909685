"""What is shown: changes, keyframes and their text."""
