"""Loading an agent, scoring it and recording it."""
