"""What is said: captions, else Whisper."""
