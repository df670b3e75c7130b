# Files that the default target asks for.
REPORT_FILES = []
