"""What restarts, crashes, churn and overload do to the service."""
