"""Guards that find things in text: secrets, personal data and keywords."""
