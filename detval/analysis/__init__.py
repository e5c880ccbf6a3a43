"""What can be learnt from an evaluation's matches. The methods of `Result` lead here."""
