"""Live debates: agents answer alone, and then hear their neighbours for some rounds."""
