"""Files that continue each other in time, as one file."""
