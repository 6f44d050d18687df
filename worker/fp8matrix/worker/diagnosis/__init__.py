"""Says why a name cannot be reached, from the builds."""
