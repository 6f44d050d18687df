"""Everything between a run's reports and the person or the CI system that reads them."""
