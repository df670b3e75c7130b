# Files that the default target asks for.
AID_TABLES = []
