"""What 00_smile_by_hand needs: eight words, a check of the exercise, and a pocket captioner."""
