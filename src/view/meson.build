view_sources = []
