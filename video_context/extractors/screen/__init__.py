"""What is shown: keyframes, and the text on screen."""
