"""The answers that the API, the pages and the query commands share."""
