"""From a tape of torch's operators to a plan: loops, their memory and their threads."""
