"""From log folders to statistics, figures and one HTML page."""
