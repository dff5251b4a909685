"""What is said: choosing captions and audio tracks, and transcribing with Whisper."""
