"""What people, judges and apps say about sessions and their steps. No rebuild touches it."""
