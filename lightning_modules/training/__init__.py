"""What the networks of every stage share: schedules and weights."""
