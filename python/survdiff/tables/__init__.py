"""From a data frame to arrays and back. Only this package knows pandas types."""
