"""report.html, and the files that its item browser loads."""
